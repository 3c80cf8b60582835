// Text on its way to the model, with each byte's place in the original when offsets are wanted.
#pragma once

#include <stdexcept>
#include <string>

#include "utf8.hpp"

namespace lodestar {

// Characters of the original text.
struct Span {
    u32 begin, end;
};

// The bytes always lie in a Buffer.
struct TextView {
    string_view bytes;
    const Span* spans = nullptr;  // one per byte; null when nobody will ask
    bool opens = false;           // without spans: whether it begins where the original does

    u32 size() const { return u32(bytes.size()); }
    const char* begin() const { return bytes.data(); }
    const char* end() const { return bytes.data() + bytes.size(); }
    bool at_origin() const { return spans ? spans[0].begin == 0 : opens; }

    TextView cut(size_t from, size_t to) const {
        return {{begin() + from, to - from}, spans ? spans + from : nullptr, opens && from == 0};
    }
    TextView cut(const char* from, const char* to) const {
        return cut(size_t(from - begin()), size_t(to - begin()));
    }
};

// The most bytes that any step may make of a segment; the reference has the same bound. The
// segments of a `whole` text share the spare mebibyte.
inline size_t growth_limit(size_t size, size_t whole = 0) {
    const u64 spare = size < whole ? std::max<u64>((u64{size} << 20) / whole, 256) : 1 << 20;
    return size_t(std::min<u64>(64 * u64{size} + spare, kNone - 64));
}

inline void check_growth(size_t size, size_t limit) {
    if (size > limit) [[unlikely]]
        throw std::invalid_argument(
            "the tokenizer's steps multiply this text past " + std::to_string(limit) +
            " bytes, the limit for its length (by default 64 times its size plus 1 MiB)");
}

// What a step writes.
struct Text {
    Bytes bytes;
    Buffer<Span> spans;
    size_t limit = 0;

    void copy(TextView from) {
        bytes.append(from.bytes);
        if (from.spans) spans.append(from.spans, from.size());
    }

    // Appends `text` with the span of the byte `at` of `from`.
    void put(string_view text, TextView from, size_t at) {
        check_growth(bytes.size() + text.size(), limit);
        bytes.append(text);
        if (!from.spans) return;
        spans.end_at(std::fill_n(spans.room(text.size()), text.size(), from.spans[at]));
    }
};

// Byte ranges of a text.
struct Ranges {
    Buffer<u32> begins, ends;

    size_t size() const { return begins.size(); }
    void clear() {
        begins.clear();
        ends.clear();
    }
    void push(u32 begin, u32 end) {
        begins.push(begin);
        ends.push(end);
    }
};

// Writes a text whose spans go by position, as the oracle's do: a character has the span of the
// first input character that it takes the place of, or if it takes none, of the last one taken.
class Editor {
public:
    Editor(TextView in, Text& out) : in_(in), out_(out) {}

    void put(string_view character, u32 takes) {
        out_.put(character, in_, takes || !taken_ ? taken_ : taken_ - 1);
        inserted_ = takes ? 0 : character.size();
        started_ = true;
        take(takes);
    }

    // Input characters that stay as they are.
    void keep(const char* begin, const char* end) {
        if (begin == end) return;
        if (in_.spans && begin != in_.begin() + taken_) {
            for (; begin < end; begin += utf8::length(*begin))
                put({begin, utf8::length(*begin)}, 1);
            return;
        }
        out_.copy(in_.cut(begin, end));
        taken_ = size_t(end - in_.begin());
        inserted_ = 0;
        started_ = true;
    }

    // The last character written takes `count` more. Before the first, they are lost from sight.
    void absorb(u32 count) {
        if (!in_.spans || !started_) return;
        std::fill_n(out_.spans.end() - inserted_, inserted_, in_.spans[taken_]);
        inserted_ = 0;
        take(count);
    }

private:
    void take(u32 count) {
        for (; in_.spans && count; --count) taken_ += utf8::length(in_.bytes[taken_]);
    }

    TextView in_;
    Text& out_;
    size_t taken_ = 0, inserted_ = 0;
    bool started_ = false;
};

}  // namespace lodestar
