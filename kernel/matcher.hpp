// Finds the matches of a pattern, in the order and by the rules of the oracle.
#pragma once

#include "code_map.hpp"
#include "interrupt.hpp"
#include "text.hpp"

namespace lodestar {

class Matcher {
public:
    virtual ~Matcher() = default;
    // Appends every match, empty ones too. The text is not empty.
    virtual void find_all(string_view text, Ranges& out, Pulse& pulse) const = 0;
    // True if a search always ends, and never in an empty match.
    virtual bool is_plain() const { return false; }
    // For a plain pattern: the end of the last character that no search reads past, or 0.
    virtual size_t settled(string_view) const { return 0; }
};

// Runs a lodestar.oniguruma.Dfa, in time linear in the text.
class DfaMatcher final : public Matcher {
public:
    DfaMatcher(Words classes, u32 class_count, std::span<const u16> transitions,
               std::span<const u8> accepting, std::span<const u16> starts);
    void find_all(string_view text, Ranges& out, Pulse& pulse) const override;
    bool is_plain() const override { return is_plain_; }
    size_t settled(string_view opening) const override;

private:
    // A state is the place of its row in `transitions_`, shifted left past these two flags.
    static constexpr u32 kAccepting = 1, kFinal = 2, kFlagBits = 2;

    class DeadEnds;

    u32 step(u32 state, u32 column) const { return transitions_[(state >> kFlagBits) + column]; }
    u32 read_class(const char*& at) const {
        return u8(*at) < 0x80 ? ascii_[u8(*at++)] : classes_[utf8::next(at)];
    }
    const char* match_at(string_view text, const char* at, DeadEnds& dead_ends, Pulse& pulse) const;

    CodeMap<u16> classes_;
    std::array<u16, 128> ascii_;
    std::array<bool, 256> may_begin_;
    std::vector<u32> transitions_, starts_;
    std::vector<bool> ends_searches_;  // by class
    u32 end_column_;
    size_t checkpoint_spacing_;
    bool looks_behind_, is_plain_ = true;
};

}  // namespace lodestar
