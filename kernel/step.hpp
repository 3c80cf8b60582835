// Normalizers and pre-tokenizers are chains of two kinds of step: rewriting and splitting.
#pragma once

#include <vector>

#include "interrupt.hpp"
#include "text.hpp"

namespace lodestar {

class Chain;

// One thread's working memory for any step.
struct StepScratch {
    Ranges matches;
    Pulse pulse;
};

class Step {
public:
    virtual ~Step() = default;
    virtual void apply(Chain& chain) const = 0;
    // Given the opening of a piece: how many of its bytes give, alone, an opening of what the whole
    // piece gives, however it goes on.
    virtual size_t settled(string_view) const { return 0; }
    // False if no text can make the step fail, within the limit on growth.
    virtual bool may_fail() const { return false; }
};

using Steps = std::span<const std::shared_ptr<const Step>>;

class Rewriter : public Step {
public:
    // Appends the new form of a piece, which is not empty.
    virtual void rewrite(TextView piece, Text& out, StepScratch& scratch) const = 0;
    // May say true when unsure; false spares a copy.
    virtual bool changes(TextView) const { return true; }
    void apply(Chain& chain) const final;
};

class Splitter : public Step {
public:
    // Appends the parts of a piece, none of them empty, counting from `base`.
    virtual void split(string_view piece, u32 base, Ranges& out, StepScratch& scratch) const = 0;
    void apply(Chain& chain) const final;
};

// Holds the pieces of one text while steps run over them. Empty pieces vanish.
class Chain {
public:
    // An `open` text is the opening of a longer one. Its pieces are then the first of that text's,
    // and the last of them is open in turn.
    void run(Steps steps, TextView text, size_t limit, bool open = false) {
        text_ = text;
        limit_ = limit;
        pieces_.clear();
        firsts_.clear();
        if (text.size()) pieces_.push(0, text.size());
        go_on(steps, open);
    }

    // For several texts, none of them empty or at the origin, which lie in order in one Buffer.
    void run_each(Steps steps, Texts texts) {
        const char* const base = texts.front().data();
        text_ = {{base, texts.back().data() + texts.back().size()}};
        limit_ = growth_limit(2 * size_t{text_.size()});  // Each text has had a check of its own.
        pieces_.begins.resize(texts.size());
        pieces_.ends.resize(texts.size());
        firsts_.assign(texts.size() + 1, 0);
        for (u32 at = 0; at < texts.size(); ++at) {
            pieces_.begins[at] = u32(texts[at].data() - base);
            pieces_.ends[at] = pieces_.begins[at] + u32(texts[at].size());
            firsts_[at + 1] = at + 1;
        }
        go_on(steps);
    }

    // After `run_each`: how many pieces the texts before this one came to.
    size_t pieces_before(size_t text) const { return firsts_[text]; }

    void go_on(Steps steps, bool open = false) {
        for (const auto& step : steps) {
            if (open && size()) shorten_last(step->settled(piece(size() - 1).bytes));
            step->apply(*this);
            scratch_.pulse.add(text_.size());
        }
    }

    void shorten_last(size_t kept) {
        pieces_.ends.back() = pieces_.begins.back() + u32(kept);
        if (kept) return;
        pieces_.begins.resize(size() - 1);
        pieces_.ends.resize(size());
    }

    size_t size() const { return pieces_.size(); }
    TextView piece(size_t at) const {
        return text_.cut(size_t{pieces_.begins[at]}, pieces_.ends[at]);
    }
    TextView whole() const { return text_; }
    const Ranges& ranges() const { return pieces_; }

    void rewrite(const Rewriter& step) {
        size_t same = 0;
        while (same < size() && !step.changes(piece(same))) ++same;
        if (same == size()) return;
        Text& out = texts_[turn_ ^= 1];
        out.bytes.clear();
        out.spans.clear();
        out.limit = limit_;
        replace_pieces([&](size_t at) {
            const size_t begin = out.bytes.size();
            step.rewrite(piece(at), out, scratch_);
            check_growth(out.bytes.size(), limit_);
            if (begin < out.bytes.size()) next_.push(u32(begin), u32(out.bytes.size()));
        });
        text_ = {view(out.bytes), text_.spans ? out.spans.begin() : nullptr, text_.opens};
    }

    void split(const Splitter& step) {
        replace_pieces(
            [&](size_t at) { step.split(piece(at).bytes, pieces_.begins[at], next_, scratch_); });
    }

private:
    // `add(at)` appends to `next_` what a piece becomes. A piece's begin is not read again, so it
    // makes way for the place of its first heir.
    template <class Add>
    void replace_pieces(Add add) {
        next_.clear();
        for (size_t at = 0; at < size(); ++at) {
            const u32 first = u32(next_.size());
            add(at);
            pieces_.begins[at] = first;
        }
        for (u32& first : firsts_)
            first = first < size() ? pieces_.begins[first] : u32(next_.size());
        std::swap(pieces_, next_);
    }

    Buffer<u32> firsts_;
    TextView text_;
    Ranges pieces_, next_;
    StepScratch scratch_;
    Text texts_[2];
    int turn_ = 0;
    size_t limit_ = 0;
};

inline void Rewriter::apply(Chain& chain) const { chain.rewrite(*this); }
inline void Splitter::apply(Chain& chain) const { chain.split(*this); }

}  // namespace lodestar
