// Finds the few characters of a text that a step must look at.
#pragma once

#include <array>
#include <bit>

#include "utf8.hpp"

namespace lodestar {

// A label for each character of the first plane, in one row, for vector code to read.
class Plane {
public:
    static constexpr u32 kSize = 0x10000;

    template <class Label>
    explicit Plane(Label label) : labels_(kSize + 3) {
        for (u32 code = 0; code < kSize; ++code) labels_[code] = u8(label(code));
    }

    u8 operator[](u32 code) const { return labels_[code]; }
    const u8* data() const { return labels_.begin(); }

private:
    Table<u8> labels_;
};

// It finds the characters of the first plane that pass a test, and all those of later planes.
class CharFinder {
public:
    static constexpr size_t kBlock = 64;

    template <class Test>
    explicit CharFinder(Test test) : wanted_([&](u32 code) { return bool(test(code)); }) {}

    // A bit for each that begins in [at, at + size), which lies in a Buffer. 0 < size <= kBlock.
    u64 in_block(const char* at, size_t size) const;

    // The first that begins in [at, end), or `end`.
    const char* find(const char* at, const char* end) const {
        for (size_t size; at < end; at += size) {
            size = std::min(kBlock, size_t(end - at));
            if (const u64 found = in_block(at, size)) return at + std::countr_zero(found);
        }
        return end;
    }

private:
    Plane wanted_;
};

// Copies a block from a Buffer, flipping in each ASCII byte the bits of its entry.
void flip_ascii(const std::array<u8, 128>& flips, const char* from, char* to);

}  // namespace lodestar
