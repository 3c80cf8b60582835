// A value for every code point, in two levels so that uniform pages are stored once.
#pragma once

#include <array>
#include <map>
#include <vector>

#include "utf8.hpp"

namespace lodestar {

// A flat table from Python. lodestar.unicode describes the layouts.
using Words = std::span<const u32>;

template <class T>
class CodeMap {
public:
    explicit CodeMap(T everywhere = T{}) { pages_.fill(uniform_page(everywhere)); }

    // From [start, value, start, value, ...].
    static CodeMap of_steps(Words steps) {
        CodeMap map;
        for (size_t at = 0; at + 1 < steps.size(); at += 2)
            map.fill(steps[at], at + 2 < steps.size() ? steps[at + 2] : kEnd, T(steps[at + 1]));
        return map;
    }

    T operator[](u32 code) const { return values_[pages_[code >> 8] + (code & 255)]; }

    void set(u32 code, T value) { fill(code, code + 1, value); }

    // Gives `value` to the members of a set, which is an inversion list.
    void fill(Words set, T value) {
        for (size_t at = 0; at < set.size(); at += 2)
            fill(set[at], at + 1 < set.size() ? set[at + 1] : kEnd, value);
    }

private:
    static constexpr u32 kEnd = 0x110000;

    void fill(u32 begin, u32 end, T value) {
        for (end = std::min(end, kEnd); begin < end;) {
            const u32 page = begin >> 8, stop = std::min(end, (page + 1) << 8);
            if (stop - begin == 256) {
                pages_[page] = uniform_page(value);
                owned_[page] = false;
            } else {
                own(page);
                std::fill_n(values_.begin() + pages_[page] + (begin & 255), stop - begin, value);
            }
            begin = stop;
        }
    }

    u32 new_page(T value) {
        values_.resize(values_.size() + 256, value);
        return u32(values_.size() - 256);
    }

    u32 uniform_page(T value) {
        const auto [place, is_new] = uniform_.try_emplace(value);
        if (is_new) place->second = new_page(value);
        return place->second;
    }

    void own(u32 page) {
        if (!std::exchange(owned_[page], true)) pages_[page] = new_page(values_[pages_[page]]);
    }

    std::vector<T> values_;
    std::map<T, u32> uniform_;
    std::array<u32, (kEnd >> 8)> pages_;
    std::array<bool, (kEnd >> 8)> owned_{};
};

class CharSet {
public:
    explicit CharSet(Words bounds) { members_.fill(bounds, 1); }
    bool contains(u32 code) const { return members_[code]; }

    // The end of the run of members at the start of a text, and the start of the run at its end.
    const char* skip(const char* begin, const char* end) const {
        while (begin < end && contains(utf8::peek(begin))) begin += utf8::length(*begin);
        return begin;
    }
    const char* skip_back(const char* begin, const char* end) const {
        while (begin < end && contains(utf8::before(end))) end = utf8::start_of(end - 1);
        return end;
    }

private:
    CodeMap<u8> members_;
};

// Calls `visit(code, characters)` for each entry of [code, n, c1..cn, ...].
template <class Visit>
void for_each_mapping(Words strings, Visit visit) {
    for (size_t at = 0; at + 1 < strings.size(); at += 2 + strings[at + 1])
        visit(strings[at], strings.subspan(at + 2, strings[at + 1]));
}

}  // namespace lodestar
