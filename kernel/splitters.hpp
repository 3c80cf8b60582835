// The steps that cut a piece into parts.
#pragma once

#include "matcher.hpp"
#include "step.hpp"

namespace lodestar {

enum class Behavior { Removed, Isolated, MergedWithPrevious, MergedWithNext, Contiguous };

// Labels the text as delimiters and gaps, then drops or joins neighbours.
class Split final : public Splitter {
public:
    Split(std::shared_ptr<const Matcher> matcher, Behavior behavior, bool invert)
        : matcher_(std::move(matcher)), behavior_(behavior), invert_(invert) {}

    size_t settled(string_view opening) const override { return matcher_->settled(opening); }
    bool may_fail() const override { return !matcher_->is_plain(); }

    void split(string_view piece, u32 base, Ranges& out, StepScratch& scratch) const override {
        Ranges& matches = scratch.matches;
        matches.clear();
        matcher_->find_all(piece, matches, scratch.pulse);

        u32 part_begin = 0, done = 0;
        bool previous = false;
        const auto close_part = [&] {
            const bool dropped = previous && behavior_ == Behavior::Removed;
            if (part_begin < done && !dropped) out.push(base + part_begin, base + done);
            part_begin = done;
        };
        const auto label = [&](u32 end, bool is_delimiter) {
            if (!joins(previous, is_delimiter)) close_part();
            previous = is_delimiter;
            done = end;
        };
        for (size_t at = 0; at < matches.size(); ++at) {
            if (done < matches.begins[at]) label(matches.begins[at], invert_);
            label(matches.ends[at], !invert_);
        }
        if (done < piece.size()) label(u32(piece.size()), invert_);
        close_part();
    }

private:
    bool joins(bool left_delimits, bool right_delimits) const {
        switch (behavior_) {
            case Behavior::MergedWithPrevious: return !left_delimits && right_delimits;
            case Behavior::MergedWithNext: return left_delimits && !right_delimits;
            case Behavior::Contiguous: return left_delimits == right_delimits;
            default: return false;
        }
    }

    std::shared_ptr<const Matcher> matcher_;
    Behavior behavior_;
    bool invert_;
};

class FixedLength final : public Splitter {
public:
    explicit FixedLength(size_t length) : length_(std::max<size_t>(length, 1)) {}

    size_t settled(string_view opening) const override { return opening.size(); }

    void split(string_view piece, u32 base, Ranges& out, StepScratch&) const override {
        for (u32 begin = 0, end = 0; begin < piece.size(); begin = end) {
            for (size_t left = length_; left && end < piece.size(); --left)
                end += utf8::length(piece[end]);
            out.push(base + begin, base + end);
        }
    }

private:
    size_t length_;
};

// Cuts where the script changes. Script 0 joins the part before it, or at the start is dropped.
class ScriptSplit final : public Splitter {
public:
    explicit ScriptSplit(Words scripts) : scripts_(CodeMap<u16>::of_steps(scripts)) {}

    void split(string_view piece, u32 base, Ranges& out, StepScratch&) const override {
        u16 current = 0;
        for (u32 at = 0; at < piece.size(); at += utf8::length(piece[at])) {
            const u16 script = scripts_[utf8::peek(&piece[at])];
            if (!script || script == current) continue;
            if (current) out.ends.back() = base + at;
            out.push(base + at, base + u32(piece.size()));
            current = script;
        }
    }

private:
    CodeMap<u16> scripts_;
};

}  // namespace lodestar
