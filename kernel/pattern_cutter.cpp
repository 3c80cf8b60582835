// Both paths label every byte with its character's class, then test three labels per position.
// A byte that continues a character carries kInside: no cut comes before it, and as the third
// label it allows only the rules that ask nothing of the third character.
#include "pattern_cutter.hpp"

#include "cpu.hpp"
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
    u8 values[Cutter::kWindow + 128];
};

}  // namespace

PatternCutter::PatternCutter(Words classes, CutRules rules, bool vectorized)
    : classes_(CodeMap<u8>::of_steps(classes)),
      rules_(rules),
      vectorized_(vectorized && can_vectorize()) {
    for (u32 code = 0; code < 128; ++code) ascii_[code] = classes_[code];
}

size_t PatternCutter::scan(string_view text, u32 from, u32 to, u32* out) const {
#ifdef LODESTAR_AVX2
    if (vectorized_) return scan_with_avx2(text, from, to, out);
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

#ifdef LODESTAR_AVX2
namespace {

// For each byte, the positions of its set bits, packed one per byte.
constexpr std::array<u64, 256> kBitPositions = [] {
    std::array<u64, 256> table{};
    for (u32 byte = 0; byte < 256; ++byte)
        for (u64 bit = 8; bit--;)
            if (byte >> bit & 1) table[byte] = table[byte] << 8 | bit;
    return table;
}();

LODESTAR_AVX2 __m256i load32(const void* from) {
    return _mm256_loadu_si256(static_cast<const __m256i*>(from));
}

LODESTAR_AVX2 __m256i load_table(const u8* sixteen) {
    return _mm256_broadcastsi128_si256(_mm_loadu_si128(reinterpret_cast<const __m128i*>(sixteen)));
}

}  // namespace

LODESTAR_AVX2 size_t PatternCutter::scan_with_avx2(string_view text, u32 from, u32 to,
                                                   u32* out) const {
    Labels labels(text, from, to);

    // A shuffle looks up 16 entries, and gives 0 for an index with its high bit set. Row r of the
    // ASCII table, XORed with row r - 1, is looked up at byte - 16r: all rows up to the byte's own
    // answer, and cancel out but for that one.
    __m256i rows[8];
    for (int row = 0; row < 8; ++row) {
        rows[row] = load_table(&ascii_[size_t(16 * row)]);
        if (row)
            rows[row] = _mm256_xor_si256(rows[row], load_table(&ascii_[size_t(16 * row - 16)]));
    }
    u32 leads[kWindow / 32 + 2], any_lead = 0;
    const u32 blocks = (labels.count + 31) / 32;
    for (u32 block = 0; block < blocks; ++block) {
        const __m256i bytes = load32(labels.first + 32 * block);
        __m256i index = bytes, found = _mm256_setzero_si256();
        for (const __m256i row : rows) {
            found = _mm256_xor_si256(found, _mm256_shuffle_epi8(row, index));
            index = _mm256_subs_epi8(index, _mm256_set1_epi8(16));
        }
        _mm256_storeu_si256(reinterpret_cast<__m256i*>(labels.values + 32 * block), found);
        leads[block] = u32(_mm256_movemask_epi8(bytes & _mm256_add_epi8(bytes, bytes)));
        any_lead |= leads[block];
    }
    if (labels.count % 32) leads[blocks - 1] &= (1u << labels.count % 32) - 1;
    for (u32 block = 0; any_lead && block < blocks; ++block)
        for (u32 rest = leads[block]; rest; rest &= rest - 1)
            labels.label_character(32 * block + u32(std::countr_zero(rest)), classes_);
    labels.values[labels.count] = kInside;

    const __m256i before = load_table(rules_.before.data()),
                  after = load_table(rules_.after.data());
    const __m256i second = load_table(rules_.second.data());
    const __m256i any_second = _mm256_set1_epi8(char(rules_.any_second));
    __m256i position = _mm256_set1_epi32(int(from));
    u32* end = out;
    for (const u8* label = labels.values + labels.lead; from < to; from += 32, label += 32) {
        const __m256i rules =
            _mm256_shuffle_epi8(before, load32(label - 1) & _mm256_set1_epi8(15)) &
            _mm256_shuffle_epi8(after, load32(label)) &
            (_mm256_shuffle_epi8(second, load32(label + 1)) | any_second);
        u32 cuts = ~u32(_mm256_movemask_epi8(_mm256_cmpeq_epi8(rules, _mm256_setzero_si256())));
        if (to - from < 32) cuts &= (1u << (to - from)) - 1;
        for (int quarter = 0; quarter < 4; ++quarter, cuts >>= 8) {
            const auto* packed = reinterpret_cast<const __m128i*>(&kBitPositions[cuts & 255]);
            const __m256i offsets = _mm256_cvtepu8_epi32(_mm_loadl_epi64(packed));
            _mm256_storeu_si256(reinterpret_cast<__m256i*>(end),
                                _mm256_add_epi32(position, offsets));
            end += std::popcount(cuts & 255);
            position = _mm256_add_epi32(position, _mm256_set1_epi32(8));
        }
    }
    return size_t(end - out);
}
#endif

}  // namespace lodestar
