#include "source.hpp"

#include "simd/simd.hpp"

namespace lodestar {
namespace {

constexpr size_t kBlock = 16;

void check_size(size_t bytes) {
    if (bytes > size_t{1} << 31)
        throw std::invalid_argument("one text may have at most 2 GiB of UTF-8; divide it");
}

// Written so that compilers use vector instructions.
template <class Unit>
bool copy_ascii(const Unit* __restrict from, char* __restrict to) {
    constexpr u64 kHigh = ~(~u64{0} / Unit(-1) * 0x7F);
    u64 all = 0;
    for (size_t at = 0; at < kBlock; at += 8 / sizeof(Unit)) all |= load<u64>(from + at);
    if (all & kHigh) return false;
    for (size_t at = 0; at < kBlock; ++at) to[at] = char(from[at]);
    return true;
}

template <class Unit>
char* transcode(const Unit* at, const Unit* end, char* to) {
    while (at < end) {
        const Unit* const stop = at + std::min(kBlock, size_t(end - at));
        if (stop == at + kBlock && copy_ascii(at, to)) {
            at = stop;
            to += kBlock;
            continue;
        }
        for (; at < stop; ++at) {
            if (u32{*at} >> 11 == 0x1B) [[unlikely]]
                throw UnpairedSurrogate();
            to = utf8::put(*at, to);
        }
    }
    return to;
}

#ifdef LODESTAR_SIMD
LODESTAR_SIMD char* put_eight(const u16* eight, char* to) {
    const simd::Units units(eight);
    if (units.has_surrogate()) throw UnpairedSurrogate();
    return units.put_utf8(to);
}

LODESTAR_SIMD char* transcode_with_vectors(const u16* at, const u16* end, char* to) {
    for (; size_t(end - at) >= kBlock; at += kBlock)
        to = copy_ascii(at, to) ? to + kBlock : put_eight(at + 8, put_eight(at, to));
    return transcode(at, end, to);
}
#endif

template <class Unit>
char* write(const Source& source, char* to) {
    const Unit* const units = static_cast<const Unit*>(source.data);
#ifdef LODESTAR_SIMD
    if constexpr (sizeof(Unit) == 2)
        if (can_vectorize()) return transcode_with_vectors(units, units + source.length, to);
#endif
    return transcode(units, units + source.length, to);
}

template <class Unit>
bool has_surrogate(const Source& source) {
    Unit found = 0;
    for (const Unit unit : std::span(static_cast<const Unit*>(source.data), source.length))
        found |= unit >> 11 == 0x1B;
    return found;
}

}  // namespace

void Source::check() const {
    check_size(length);
    if (width == 2 ? has_surrogate<u16>(*this) : width == 4 && has_surrogate<u32>(*this))
        throw UnpairedSurrogate();
}

string_view Source::read(Bytes& out) const {
    check_size(length);
    out.clear();
    char* const to = out.room(length * size_t(std::min(width + 1, 4)));
    if (width == 0) out.append(static_cast<const char*>(data), length);
    if (width == 1) out.end_at(write<u8>(*this, to));
    if (width == 2) out.end_at(write<u16>(*this, to));
    if (width == 4) out.end_at(write<u32>(*this, to));
    check_size(out.size());
    return view(out);
}

}  // namespace lodestar
