// The simple steps that rewrite a piece.
#pragma once

#include <optional>

#include "byte_alphabet.hpp"
#include "char_finder.hpp"
#include "matcher.hpp"
#include "step.hpp"

namespace lodestar {

// Replaces each character by any number of others, which share its span.
class Translate final : public Rewriter {
public:
    // `images` is a string map; the characters of the set `padded` get a space on either side,
    // and those of `removed`, whatever else is said of them, are deleted.
    Translate(Words images, Words padded, Words removed) {
        for_each_mapping(images, [&](u32 code, Words image) {
            actions_.set(code, u16(kFirstImage + images_.size()));
            std::string& text = images_.emplace_back();
            char bytes[4];
            for (const u32 part : image) text.append(bytes, utf8::put(part, bytes));
            longest_ = std::max(longest_, text.size());
        });
        actions_.fill(padded, kPad);
        actions_.fill(removed, kRemove);
        for (u32 code = 0; code < 128; ++code) ascii_[code] = packed_image(code);
        for (u32 code = 0; code < 128; ++code)
            if (ascii_[code] >> 56 == 1) flips_[code] = u8(ascii_[code] ^ code);
        has_flips_ = flips_ != decltype(flips_){};
        changing_.emplace([&](u32 code) {
            return code < 128 ? ascii_[code] >> 56 != 1 : actions_[code] != kKeep;
        });
    }

    size_t settled(string_view opening) const override { return opening.size(); }

    bool changes(TextView piece) const override {
        return has_flips_ || changing_->find(piece.begin(), piece.end()) != piece.end();
    }

    void rewrite(TextView piece, Text& out, StepScratch&) const override {
        piece.spans ? translate<true>(piece, out) : translate<false>(piece, out);
    }

private:
    static constexpr u16 kKeep = 0, kRemove = 1, kPad = 2, kFirstImage = 3;
    static constexpr u64 kNotPacked = 0, kPacked = u64{1} << 48;

    // An image of up to six bytes, then kPacked, then its length: copied with no branch on what it
    // is.
    u64 packed_image(u32 code) const {
        const char text[4] = {char(code)}, *at = text;
        std::string image(longest_, '\0');
        const u64 size = u64(write_image(at, image.data()) - image.data());
        return size <= 6 ? (load<u64>(image.data()) & 0xFFFFFFFFFFFF) | kPacked | size << 56
                         : kNotPacked;
    }

    // Moves `at` past a character. `out` has room for `longest_` bytes; returns its new end.
    char* write_image(const char*& at, char* out) const {
        const char* start = at;
        const u16 action = actions_[utf8::next(at)];
        if (action >= kFirstImage) {
            const std::string& image = images_[action - kFirstImage];
            return std::copy(image.begin(), image.end(), out);
        }
        if (action == kRemove) return out;
        if (action == kPad) *out++ = ' ';
        std::memcpy(out, start, 4);
        out += at - start;
        if (action == kPad) *out++ = ' ';
        return out;
    }

    // What lies between the characters that change is copied a whole block at a time.
    template <bool WithSpans>
    void translate(TextView piece, Text& out) const {
        constexpr size_t kBlock = CharFinder::kBlock;
        for (const char* at = piece.begin(); at < piece.end();) {
            const char* const block = at;
            const size_t size = std::min(kBlock, size_t(piece.end() - at));
            char flipped[2 * kBlock + 8];
            if (has_flips_) flip_ascii(flips_, block, flipped);
            const char* const kept = has_flips_ ? flipped : block;
            char* end = out.bytes.room(kBlock * longest_);
            Span* spans = WithSpans ? out.spans.room(kBlock * longest_) : nullptr;
            const auto keep_until = [&](const char* stop) {
                if (WithSpans)
                    spans = copy_spans(piece.spans + (at - piece.begin()), stop - at, spans);
                end = copy_short(kept + (at - block), stop - at, end);
                at = stop;
            };
            for (u64 rest = changing_->in_block(block, size); rest; rest &= rest - 1) {
                keep_until(block + std::countr_zero(rest));
                const char *const changed = at, *const image = end;
                if (const u64 packed = ascii_[u8(*at)]; packed != kNotPacked) {
                    std::memcpy(end, &packed, sizeof packed);
                    end += packed >> 56;
                    ++at;
                } else {
                    end = write_image(at, end);
                }
                if (WithSpans)
                    spans = repeat_span(piece.spans[changed - piece.begin()], end - image, spans);
            }
            keep_until(std::max(at, block + size));
            out.bytes.end_at(end);
            if (WithSpans) out.spans.end_at(spans);
            check_growth(out.bytes.size(), out.limit);
        }
    }

    static Span* copy_spans(const Span* from, std::ptrdiff_t count, Span* to) {
        std::memcpy(to, from, 12 * sizeof(Span));
        if (count > 12) std::copy(from + 12, from + count, to + 12);
        return to + count;
    }

    static Span* repeat_span(Span span, std::ptrdiff_t count, Span* to) {
        std::fill_n(to, 4, span);
        if (count > 4) std::fill_n(to, count, span);
        return to + count;
    }

    static char* copy_short(const char* from, std::ptrdiff_t size, char* to) {
        std::memcpy(to, from, 32);
        if (size > 32) std::memcpy(to + 32, from + 32, 32);
        return to + size;
    }

    // ASCII that stays one byte has its bits flipped, and the finder passes over it.
    std::array<u8, 128> flips_{};
    bool has_flips_;
    std::optional<CharFinder> changing_;
    CodeMap<u16> actions_;
    std::array<u64, 256> ascii_{};
    std::vector<std::string> images_;
    size_t longest_ = 8;
};

// The content has the span of the match's last character; of the one before an empty match.
// Before the first character, which takes `may_open`, its span is empty.
class Replace final : public Rewriter {
public:
    Replace(std::shared_ptr<const Matcher> matcher, std::string content, bool may_open)
        : matcher_(std::move(matcher)), content_(std::move(content)), may_open_(may_open) {}

    size_t settled(string_view opening) const override { return matcher_->settled(opening); }
    bool may_fail() const override { return !matcher_->is_plain(); }

    void rewrite(TextView piece, Text& out, StepScratch& scratch) const override {
        Ranges& matches = scratch.matches;
        matches.clear();
        matcher_->find_all(piece.bytes, matches, scratch.pulse);
        size_t done = 0;
        for (size_t at = 0; at < matches.size(); ++at) {
            out.copy(piece.cut(done, matches.begins[at]));
            done = matches.ends[at];
            if (!done && !content_.empty() && !may_open_)
                throw std::invalid_argument(
                    "a Replace normalizer inserts text before the first character, where the "
                    "oracle's offsets break");
            if (done || !piece.spans) {
                out.put(content_, piece, done ? done - 1 : 0);
            } else {
                const Span start{piece.spans[0].begin, piece.spans[0].begin};
                out.put(content_, {piece.bytes, &start}, 0);
            }
        }
        out.copy(piece.cut(done, piece.size()));
    }

private:
    std::shared_ptr<const Matcher> matcher_;
    std::string content_;
    bool may_open_;
};

// Puts text in front, with the first character's span. `by_position` takes the piece that nothing
// comes before to be at the origin, whatever has been deleted from it.
class Prefix final : public Rewriter {
public:
    Prefix(std::string prefix, bool unless_present, bool only_at_origin, bool by_position)
        : prefix_(std::move(prefix)),
          unless_present_(unless_present),
          only_at_origin_(only_at_origin),
          by_position_(by_position) {}

    bool changes(TextView piece) const override {
        if (unless_present_ && piece.bytes.starts_with(prefix_)) return false;
        return !only_at_origin_ || (by_position_ ? piece.opens : piece.at_origin());
    }

    size_t settled(string_view opening) const override {
        return unless_present_ && opening.size() < prefix_.size() ? 0 : opening.size();
    }

    void rewrite(TextView piece, Text& out, StepScratch&) const override {
        if (changes(piece)) out.put(prefix_, piece, 0);
        out.copy(piece);
    }

private:
    std::string prefix_;
    bool unless_present_, only_at_origin_, by_position_;
};

class Strip final : public Rewriter {
public:
    Strip(Words spaces, bool left, bool right) : spaces_(spaces), left_(left), right_(right) {}

    size_t settled(string_view opening) const override { return opening.size(); }

    void rewrite(TextView piece, Text& out, StepScratch&) const override {
        const char* begin = left_ ? spaces_.skip(piece.begin(), piece.end()) : piece.begin();
        out.copy(piece.cut(begin, right_ ? spaces_.skip_back(begin, piece.end()) : piece.end()));
    }

private:
    CharSet spaces_;
    bool left_, right_;
};

// Writes each byte as its character in ByteLevel's alphabet.
class SpellBytes final : public Rewriter {
public:
    size_t settled(string_view opening) const override { return opening.size(); }

    void rewrite(TextView piece, Text& out, StepScratch&) const override {
        for (u32 at = 0; at < piece.size(); ++at) {
            char text[4];
            out.put({text, utf8::put(byte_alphabet::kCharacter[u8(piece.bytes[at])], text)}, piece,
                    at);
        }
    }
};

}  // namespace lodestar
