// JSON's strings, lists and spaces, for the readers that take only what is flawless.
#pragma once

#include <array>

#include "utf8.hpp"

namespace lodestar {

// Every method that returns bool says whether the text was as expected.
class JsonScanner {
protected:
    JsonScanner(string_view json, bool spans_lines)
        : at_(json.data()), end_(at_ + json.size()), spans_lines_(spans_lines) {}

    template <class Item>
    bool list(char open, char close, Item item) {
        if (!take(open)) return false;
        if (take(close)) return true;
        do {
            if (!item()) return false;
        } while (take(','));
        return take(close);
    }

    // Appends a string's UTF-8. An unpaired surrogate has none.
    bool string(Bytes& out) {
        if (!take('"')) return false;
        for (;;) {
            const char* const start = at_;
            if (!plain_run() || at_ == end_) return false;
            out.append(start, size_t(at_ - start));
            if (*at_ != '\\') return *at_ == '"' && follows("\"");
            do {
                if (!escape(out)) return false;
            } while (at_ < end_ && *at_ == '\\');
        }
    }

    // Sets `text` to a string, which is copied to `spare` only if it has an escape.
    bool string(string_view& text, Bytes& spare) {
        if (!take('"')) return false;
        const char* const start = at_;
        if (plain_run() && at_ < end_ && *at_ == '"') return text = {start, at_++}, true;
        at_ = start - 1;
        spare.clear();
        return string(spare) && (text = view(spare), true);
    }

    // Passes the next character if it is one of these.
    bool follows(string_view marks) {
        const bool found = at_ < end_ && std::count(marks.begin(), marks.end(), *at_);
        at_ += found;
        return found;
    }

    void skip_space() {
        while (at_ < end_ && u8(*at_) <= ' ' &&
               (*at_ == ' ' || *at_ == '\t' || *at_ == '\r' || (spans_lines_ && *at_ == '\n')))
            ++at_;
    }

    bool take(char mark) {
        skip_space();
        if (at_ == end_ || *at_ != mark) return false;
        ++at_;
        return true;
    }

    const char *at_, *end_;

private:
    // The high bit of the first byte that is a quote, a backslash or a control, and maybe of later.
    static u64 stops(u64 eight) {
        constexpr u64 kOnes = 0x0101010101010101;
        const u64 quotes = (eight ^ kOnes * '"') - kOnes, slashes = (eight ^ kOnes * '\\') - kOnes;
        return (quotes | slashes | (eight - kOnes * ' ')) & ~eight & utf8::kHighBits;
    }

    // Passes what stands for itself, eight bytes at a time.
    bool plain_run() {
        const char *const start = at_, *const end = end_, *at = at_;
        u64 all_bits = 0;
        for (;; at += 8) {
            u64 eight = 0;  // Zeros stop the run at the end.
            if (end - at >= 8) [[likely]]
                eight = load<u64>(at);
            else
                std::memcpy(&eight, at, size_t(end - at));
            if (const u64 found = stops(eight)) {
                all_bits |= eight & (found ^ (found - 1));
                at += std::countr_zero(found) / 8;
                break;
            }
            all_bits |= eight;
        }
        at_ = at;
        return !(all_bits & utf8::kHighBits) || utf8::is_valid({start, at});
    }

    bool escape(Bytes& out) {
        if (u32 code = code_unit(); code <= 0xFFFF) {
            if (code >> 11 == 0x1B) {
                const u32 low = code_unit();
                if (code >> 10 != 0x36 || low >> 10 != 0x37) return false;
                code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
            }
            out.end_at(utf8::put(code, out.room(4)));
            return true;
        }
        constexpr string_view kLetters = "n\"\\/trbf", kMeanings = "\n\"\\/\t\r\b\f";
        if (end_ - at_ < 2) return false;
        const auto letter = std::find(kLetters.begin(), kLetters.end(), at_[1]);
        if (letter == kLetters.end()) return false;
        at_ += 2;
        out.push(kMeanings[size_t(letter - kLetters.begin())]);
        return true;
    }

    // Passes \uXXXX and returns its number. For anything else, returns more than 0xFFFF.
    u32 code_unit() {
        static constexpr auto kHex = [] {
            std::array<u32, 256> values{};
            values.fill(0x10000);
            for (u32 digit = 0; digit < 16; ++digit)
                values[u8("0123456789abcdef"[digit])] = values[u8("0123456789ABCDEF"[digit])] =
                    digit;
            return values;
        }();
        if (end_ - at_ < 6 || at_[0] != '\\' || at_[1] != 'u') return kNone;
        const auto digit = [&](int at) { return kHex[u8(at_[at])]; };
        const u32 code = digit(2) << 12 | digit(3) << 8 | digit(4) << 4 | digit(5);
        if (code <= 0xFFFF) at_ += 6;
        return code;
    }

    bool spans_lines_;
};

}  // namespace lodestar
