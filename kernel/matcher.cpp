#include "matcher.hpp"

#include <optional>
#include <unordered_set>

namespace lodestar {

// A search that reads far past its match, as `a+b|a` does in a run of a's, would be quadratic if
// every later search read the same stretch again. So a search notes its state at checkpoints, and
// one that reaches a checkpoint in a state which led to no match there stops at once.
class DfaMatcher::DeadEnds {
public:
    // True if this state at this position is known to lead nowhere.
    bool visit(size_t position, u32 state) {
        if (!memory_) memory_.emplace();
        const u64 key = u64{position} << 32 | state;
        if (memory_->known.contains(key)) return true;
        memory_->trail.push_back(key);
        return false;
    }

    // Ends a search, which found no match after `position`.
    void close(size_t position) {
        if (!memory_) [[likely]]
            return;
        for (const u64 key : memory_->trail)
            if (key >> 32 > position) memory_->known.insert(key);
        memory_->trail.clear();
    }

private:
    struct Memory {
        std::unordered_set<u64> known;
        std::vector<u64> trail;
    };
    std::optional<Memory> memory_;
};

DfaMatcher::DfaMatcher(Words classes, u32 class_count, std::span<const u16> transitions,
                       std::span<const u8> accepting, std::span<const u16> starts)
    : classes_(CodeMap<u16>::of_steps(classes)),
      end_column_(class_count),
      checkpoint_spacing_(std::bit_ceil(std::max<size_t>(32, accepting.size()))),
      looks_behind_(std::count(starts.begin(), starts.end(), starts[0]) != std::ssize(starts)) {
    const size_t width = class_count + 1;
    std::vector<u32> states;
    for (size_t state = 0; state < accepting.size(); ++state) {
        const auto row = transitions.subspan(state * width, width);
        const bool is_final = std::all_of(row.begin(), row.end(), [](u16 next) { return !next; });
        states.push_back(u32(state * width) << kFlagBits | (accepting[state] ? kAccepting : 0) |
                         (is_final ? kFinal : 0));
    }
    for (const u16 next : transitions) transitions_.push_back(states[next]);
    for (const u16 start : starts) starts_.push_back(states[start]);

    for (u32 code = 0; code < 128; ++code) ascii_[code] = classes_[code];
    const auto lead = [](u32 code) {
        char bytes[4];
        utf8::put(code, bytes);
        return u8(bytes[0]);
    };
    may_begin_.fill(false);
    for (size_t at = 0; at + 1 < classes.size(); at += 2) {
        const auto lives = [&](u32 start) { return step(start, classes[at + 1]) != states[0]; };
        if (std::none_of(starts_.begin(), starts_.end(), lives)) continue;
        const u32 last = at + 2 < classes.size() ? classes[at + 2] - 1 : 0x10FFFF;
        for (u32 byte = lead(classes[at]); byte <= lead(last); ++byte)
            may_begin_[byte] = !utf8::continues(char(byte));
    }

    ends_searches_.assign(width, true);
    for (size_t at = 0; at < transitions_.size(); ++at)
        if (!(transitions_[at] & kFinal)) ends_searches_[at % width] = false;
    for (const u32 start : starts_)
        for (u32 column = 0; column < width; ++column)
            is_plain_ &= !(step(start, column) & kAccepting);
}

size_t DfaMatcher::settled(string_view opening) const {
    const char *const begin = opening.data(), *end = begin + opening.size();
    while (end > begin && !ends_searches_[classes_[utf8::before(end)]])
        end = utf8::start_of(end - 1);
    return size_t(end - begin);
}

// The end of the match that begins at `at`, or null.
inline const char* DfaMatcher::match_at(string_view text, const char* at, DeadEnds& dead_ends,
                                        Pulse& pulse) const {
    const char *const begin = text.data(), *const end = begin + text.size(), *const start = at;
    const char* found = nullptr;
    u32 state = starts_[looks_behind_ && at != begin ? classes_[utf8::before(at)] : end_column_];
    size_t checkpoint = (size_t(at - begin) + 2 * checkpoint_spacing_) & ~(checkpoint_spacing_ - 1);
    for (;; checkpoint += checkpoint_spacing_) {
        for (const char* stop = begin + std::min(checkpoint, text.size()); at < stop;) {
            const char* before = at;
            state = step(state, read_class(at));
            found = state & kAccepting ? before : found;
            if (state & kFinal) break;
        }
        if (state & kFinal) break;
        if (at == end) {
            if (step(state, end_column_) & kAccepting) found = end;
            break;
        }
        pulse.add(checkpoint_spacing_);
        if (dead_ends.visit(size_t(at - begin), state)) break;
    }
    dead_ends.close(found ? size_t(found - begin) : 0);
    pulse.add(4 + size_t(at - start));
    return found;
}

void DfaMatcher::find_all(string_view text, Ranges& out, Pulse& pulse) const {
    const char *const begin = text.data(), *const end = begin + text.size(), *last_end = nullptr;
    DeadEnds dead_ends;
    for (const char* at = begin;;) {
        while (at < end && !may_begin_[u8(*at)]) ++at;
        // An empty match where the last match ended is passed over.
        const char* found = match_at(text, at, dead_ends, pulse);
        if (found && found != last_end) {
            out.push(u32(at - begin), u32(found - begin));
            last_end = found;
        }
        if (at == end || found == end) return;
        at = found && found != at ? found : at + utf8::length(*at);
    }
}

}  // namespace lodestar
