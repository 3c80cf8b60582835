// What follows the model: truncation, the post-processor's frame and padding.
// lodestar/reference/finishing.py defines them.
#pragma once

#include <optional>

#include "passage.hpp"

namespace lodestar {

// A value for the first text, and one for the second if there is one.
template <class T>
using ByText = std::array<T, 2>;

// Some tokens of a text: the first, and the one after the last.
using Run = std::pair<size_t, size_t>;

struct Truncation {
    enum class Strategy { LongestFirst, OnlyFirst, OnlySecond };

    size_t max_length, stride;
    Strategy strategy;
    bool cuts_left;
    bool is_version_2;

    // Once a text has this many tokens, more of them change nothing of what stays.
    size_t enough(size_t added) const;
    // Unless a pair has two such texts, and this is true: the longer then keeps an odd token.
    bool compares_lengths(size_t added) const;
    // What stays of each text beside `added` special tokens; nothing if the settings do not allow
    // it.
    std::optional<ByText<Run>> kept(size_t added, std::span<const size_t> lengths) const;

private:
    std::optional<ByText<size_t>> share(size_t budget, std::span<const size_t> lengths) const;
};

struct Padding {
    std::optional<size_t> length;
    size_t multiple;
    bool pads_left;
    u32 id, type_id;

    size_t target(size_t longest) const {
        return (length.value_or(longest) + multiple - 1) / multiple * multiple;
    }
};

// A position of a frame: an inserted token, or the place of a run of one text's tokens.
struct FrameItem {
    u32 text;  // kNone for an inserted token
    u32 id, type_id, special;
    u32 trimmings = 0;  // how many steps trim a space from the start of the run's first token
};

enum class Column { Ids, Tokens, Offsets, WordIds, TypeIds, SpecialTokensMask, AttentionMask };

struct Trimming {
    std::vector<Trim> steps;
    std::shared_ptr<const CharSet> spaces;
};

// A frame with a run for each of its places, padded to `target`.
struct Layout {
    std::span<const FrameItem> frame;
    std::span<const Run> runs;
    ByText<const PassageTokens*> texts;
    const Padding* padding;
    size_t target;

    size_t unpadded_size() const;
    size_t size() const { return std::max(unpadded_size(), target); }

    // In order: `inserted(position in the frame)`, `run(item, its text, run)` and `fill(count)`.
    template <class Inserted, class OnRun, class Fill>
    void walk(Inserted inserted, OnRun run, Fill fill) const {
        const size_t missing = size() - unpadded_size();
        if (missing && padding->pads_left) fill(missing);
        for (size_t at = 0, place = 0; at < frame.size(); ++at) {
            const FrameItem& item = frame[at];
            item.text == kNone ? inserted(at) : run(item, *texts[item.text], runs[place++]);
        }
        if (missing && !padding->pads_left) fill(missing);
    }

    // Appends a column that is neither tokens nor offsets. kNone stands for no word.
    void write(Column column, Ids& out) const;
    void write_offsets(const Trimming& trimming, const Vocabulary& vocabulary,
                       Buffer<Span>& out) const;
};

}  // namespace lodestar
