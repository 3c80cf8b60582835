// All paths label every byte with its character's class, then test three labels per position.
// A byte that continues a character carries kInside: no cut comes before it, and as the third
// label it allows only the rules that ask nothing of the third character.
#include "pattern_cutter.hpp"

#include "simd/simd.hpp"
#include "utf8.hpp"

namespace lodestar {
namespace {

constexpr u8 kInside = 0x80;

// The labels of the bytes around a window, from the start of the character before it.
struct Labels {
    Labels(string_view text, u32 from, u32 to)
        : first(utf8::start_of(text.data() + from - 1)),
          count(u32(text.data() + std::min<size_t>(text.size(), size_t{to} + 1) - first)),
          lead(u32(text.data() + from - first)) {}

    void label_character(u32 at, const CodeMap<u8>& classes) {
        const char* next = first + at;
        const u8 label = classes[utf8::next(next)];
        values[at] = label;
        const size_t last = size_t(next - first) - 1;
        values[at + 1] = values[std::max<size_t>(at + 1, last - 1)] = values[last] =
            label | kInside;
    }

    const char* first;
    u32 count, lead;
    // The wide path reads three labels before the first, and makes no use of them.
    alignas(64) u8 memory[64 + Cutter::kWindow + 192];
    u8* const values = memory + 64;
};

}  // namespace

PatternCutter::PatternCutter(Words classes, CutRules rules)
    : classes_(CodeMap<u8>::of_steps(classes)),
      plane_([&](u32 code) { return classes_[code]; }),
      rules_(rules) {
    for (u32 code = 0; code < 128; ++code) ascii_[code] = classes_[code];
}

size_t PatternCutter::scan(string_view text, u32 from, u32 to, u32* out) const {
#ifdef LODESTAR_WIDE
    if (can_widen()) return scan_widely(text, from, to, out);
#endif
#ifdef LODESTAR_SIMD
    if (can_vectorize()) return scan_with_vectors(text, from, to, out);
#endif
    return scan_portably(text, from, to, out);
}

size_t PatternCutter::scan_portably(string_view text, u32 from, u32 to, u32* out) const {
    Labels labels(text, from, to);
    for (u32 at = 0; at < labels.count;) {
        if (const u8 byte = u8(labels.first[at]); byte < 0x80) {
            labels.values[at++] = ascii_[byte];
        } else {
            labels.label_character(at, classes_);
            at += utf8::length(char(byte));
        }
    }
    labels.values[labels.count] = kInside;

    const CutRules rules = rules_;
    size_t count = 0;
    for (const u8* label = labels.values + labels.lead; from < to; ++from, ++label) {
        const u8 after = label[0] & kInside ? 0 : rules.after[label[0] & 15];
        const u8 second = label[1] & kInside ? rules.any_second : rules.second[label[1] & 15];
        out[count] = from;
        count += (rules.before[label[-1] & 15] & after & second) != 0;
    }
    return count;
}

#ifdef LODESTAR_SIMD
LODESTAR_SIMD size_t PatternCutter::scan_with_vectors(string_view text, u32 from, u32 to,
                                                      u32* out) const {
    Labels labels(text, from, to);
    const simd::AsciiTable ascii(ascii_);
    u32 leads[kWindow / 32 + 2], any_lead = 0;
    const u32 blocks = (labels.count + 31) / 32;
    for (u32 block = 0; block < blocks; ++block) {
        const simd::Block bytes = simd::load_block(labels.first + 32 * block);
        simd::store_block(labels.values + 32 * block, ascii[bytes]);
        leads[block] = simd::lead_bits(bytes);
        any_lead |= leads[block];
    }
    if (labels.count % 32) leads[blocks - 1] &= (1u << labels.count % 32) - 1;
    for (u32 block = 0; any_lead && block < blocks; ++block)
        for (u32 rest = leads[block]; rest; rest &= rest - 1)
            labels.label_character(32 * block + u32(std::countr_zero(rest)), classes_);
    labels.values[labels.count] = kInside;

    const simd::SmallTable before(rules_.before), after(rules_.after), second(rules_.second);
    const simd::Block any_second = simd::repeat(rules_.any_second);
    simd::Positions positions(from);
    u32* end = out;
    for (const u8* label = labels.values + labels.lead; from < to; from += 32, label += 32) {
        u32 cuts = simd::nonzero_bits(before[simd::load_block(label - 1) & simd::repeat(15)] &
                                      after[simd::load_block(label)] &
                                      (second[simd::load_block(label + 1)] | any_second));
        if (to - from < 32) cuts &= (1u << (to - from)) - 1;
        for (int quarter = 0; quarter < 4; ++quarter, cuts >>= 8)
            end = positions.put(cuts & 255, end);
    }
    return size_t(end - out);
}
#endif

#ifdef LODESTAR_WIDE
// Here a byte that continues a character may lack the class, which is then sought further back.
LODESTAR_WIDE size_t PatternCutter::scan_widely(string_view text, u32 from, u32 to,
                                                u32* out) const {
    constexpr u8 kBeyond = 0x40;
    Labels labels(text, from, to);
    const wide::Labeller label_block(plane_.data(), kBeyond, kInside);
    for (u32 at = 0; at < labels.count; at += 64) {
        const wide::Block block = label_block(labels.first + at, std::min(64u, labels.count - at));
        wide::store_block(labels.values + at, block);
        for (u64 rest = wide::nonzero_bits(block & wide::repeat(kBeyond)); rest; rest &= rest - 1)
            labels.label_character(at + u32(std::countr_zero(rest)), classes_);
    }
    labels.values[labels.count] = kInside;

    const wide::SmallTable before(rules_.before), after(rules_.after), second(rules_.second);
    const wide::Block any_second = wide::repeat(rules_.any_second);
    u32* end = out;
    for (const u8* label = labels.values + labels.lead; from < to; label += 64) {
        wide::Block earlier = wide::load_block(label - 4);
        for (int back = 3; back; --back)
            earlier = wide::or_if_high(wide::load_block(label - back), earlier);
        const u64 cuts = wide::nonzero_bits(before[earlier] & after[wide::load_block(label)] &
                                            (second[wide::load_block(label + 1)] | any_second));
        const u32 size = std::min(64u, to - from);
        end = wide::put_positions(cuts & ~u64{0} >> (64 - size), from, end);
        from += size;
    }
    return size_t(end - out);
}
#endif

}  // namespace lodestar
