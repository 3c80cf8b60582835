#include "cache.hpp"

#include "simd/simd.hpp"

namespace lodestar {
namespace {

constexpr size_t kMostFreshKept = 1 << 20;

// For each length, the bytes to set in a key; all of them if the text is too long.
alignas(16) constexpr auto kPadding = [] {
    std::array<std::array<u64, 2>, 17> words{};
    for (u32 size = 0; size <= 16; ++size)
        for (u32 byte = size % 16; byte < 16; ++byte)
            words[size][byte / 8] |= u64{0xFF} << byte % 8 * 8;
    return words;
}();

}  // namespace

inline Cache::Key Cache::key_of(const char* text, size_t size) {
    const auto& padding = kPadding[std::min<size_t>(size, kLongestHot + 1)];
    return {load<u64>(text) | padding[0], load<u64>(text + 8) | padding[1]};
}

// Of the values at a place in `words`. The choice is made with no branch to guess.
inline Cache::Values Cache::values_of(const u32* words, u32 place, u32 count, u32 where) {
    const u64 first = load<u64>(words + place), second = load<u64>(words + place + 2);
    const u64 fit = -u64(count + u64{second >> 56 != 0} <= Values::kMost);
    const u64 halves[] = {(first & fit) | ((u64{count} << 32 | place) & ~fit),
                          second << 8 >> 8 | ((count & fit) | (where & ~fit)) << 56};
    return load<Values>(halves);
}

inline Cache::Values Cache::values_at(u32 place) const {
    return values_of(records_.words(), place + 1, records_[place].count, Values::kInRecords);
}

// Does what the last batch left, since its values may no longer be read.
void Cache::prepare() {
    if (!batch_) {
        hot_ = Table<Hot>(size_t{1} << kHotBits);
        fresh_.room(0);
        batches_ = Table<Batch>(1);
        batch_ = batches_.begin();
    }
    for (const u32 place : std::span(batch_->rising, std::exchange(rising_, 0))) {
        const string_view text = records_[place].text();
        const Key key = key_of(text.data(), text.size());
        hot_[key.place()] = {key, values_at(place)};
    }
    if (records_.is_crowded() && records_.make_room()) std::fill(hot_.begin(), hot_.end(), Hot{});
    if (fresh_.size() > kMostFreshKept) Ids().swap(fresh_), fresh_.room(0);
    fresh_.clear();
}

// Notes the values of the texts that the cache has. Lists the others, and returns their number.
size_t Cache::find_known(Slices texts, size_t count) {
    prepare();
    texts_ = texts;
    Batch& batch = *batch_;
    Cold* cold = batch.cold;
    for (size_t first = 0; first < count; first += 64) {
        u64 absent = find_hot(first, std::min<size_t>(count - first, 64));
        for (; absent; absent &= absent - 1) {
            const u32 index = u32(first) + u32(std::countr_zero(absent));
            const string_view text = texts[index];
            if (text.size() > kLongestInBatch) [[unlikely]] {
                batch.values[index] = {{0, 0, 0, Values::kNotComputed << 24}};
                continue;
            }
            const u64 hash = CacheRecords::hash(text);
            records_.fetch(hash);
            *cold++ = {hash, index, 0};
        }
    }
    return find_cold(size_t(cold - batch.cold));
}

// Notes the values at each text's place in the small table, and gives a bit for each that is not
// the text's own. Bits, since a store whose place depends on a slow load holds up later loads.
u64 Cache::find_hot(size_t first, size_t count) {
#ifdef LODESTAR_WIDE
    if (can_widen()) return find_hot_widely(first, count);
#endif
    const Hot* const hot = hot_.begin();
    const char* const text = texts_.text;
    const u32 *const begins = texts_.begins + first, *const ends = texts_.ends + first;
    Key keys[64];
    const Hot* entries[64];
#pragma GCC unroll 2
    for (size_t at = count; at--;) {
        keys[at] = key_of(text + begins[at], ends[at] - begins[at]);
        prefetch(entries[at] = hot + keys[at].place());
    }
    Values* const values = batch_->values + first;
    u64 absent = 0;
#pragma GCC unroll 4
    for (size_t at = count; at--;) {
        const Key &key = keys[at], &other = entries[at]->key;
        absent = 2 * absent + (((other.low ^ key.low) | (other.high ^ key.high)) != 0);
        values[at] = entries[at]->values;
    }
    return absent;
}

#ifdef LODESTAR_WIDE
LODESTAR_WIDE u64 Cache::find_hot_widely(size_t first, size_t count) {
    const Hot* const hot = hot_.begin();
    const char* const text = texts_.text;
    const u32 *const begins = texts_.begins + first, *const ends = texts_.ends + first;
    alignas(64) Key keys[64];
    alignas(64) u64 places[64];
    for (size_t at = 0; at < count; at += 8) {
        const wide::PaddedSlices eight(text, begins + at, ends + at, count - at);
        eight.store(keys + at);
        eight.store_hashes(kMultiplier, 64 - kHotBits, places + at);
    }
    Values* const values = batch_->values + first;
    u64 differences[2] = {};
    for (size_t at = 0; at < count; at += 4) {
        const u64* const place = places + at;
        const wide::Entries four(hot + place[0], hot + place[1], hot + place[2], hot + place[3]);
        wide::store_block(values + at, four.values());
        reinterpret_cast<u8*>(differences)[at / 4] = four.differences(wide::load_block(keys + at));
    }
    const u64 absent = wide::either_of_pairs(differences[0]) | wide::either_of_pairs(differences[1])
                                                                   << 32;
    return absent & ~u64{0} >> (64 - count);
}
#endif

// Leaves at the front of `cold` those that have no record either.
size_t Cache::find_cold(size_t count) {
    Batch& batch = *batch_;
    const Slices texts = texts_;
    const std::span cold(batch.cold, count);
    for (Cold& item : cold) item.place = records_.guess(item.hash);
    size_t missed = 0, missing = 0, rising = 0;
    for (const Cold item : cold) {
        const string_view text = texts[item.index];
        const bool is_short = text.size() <= CacheRecords::kLongestText;
        if (const u32 place = is_short ? records_.confirm(item.place, item.hash, text) : 0) {
            batch.values[item.index] = values_at(place);
            // Only one use in four brings a text to the small table, so rare ones stay out.
            u8& uses = records_[place].uses;
            const u32 turn = uses == 255 ? 252 : uses + 1u;
            uses = u8(turn);
            batch.rising[rising] = place;
            rising += (turn % 4 == 2) & (text.size() <= kLongestHot);
            continue;
        }
        u16& recent = batch.recent[(item.hash >> 32) % 4096];
        if (recent >= missing || batch.missing[recent] != text) {
            recent = u16(missing);
            batch.missing[missing++] = text;
        }
        cold[missed++] = {item.hash, item.index, recent};
    }
    missed_ = missed;
    rising_ = rising;
    return missing;
}

void Cache::store() {
    Batch& batch = *batch_;
    for (size_t at = 0, stored = 0; at < missed_; ++at) {
        if (at + 8 < missed_) records_.fetch(batch.cold[at + 8].hash);
        const Cold item = batch.cold[at];
        const size_t begin = item.place ? batch.sizes[item.place - 1] : 0;
        const std::span<const u32> values(&fresh_[begin], batch.sizes[item.place] - begin);
        const string_view text = batch.missing[item.place];
        batch.values[item.index] =
            values_of(fresh_.begin(), u32(begin), u32(values.size()), Values::kFresh);
        if (item.place < stored) continue;
        ++stored;
        if (text.size() <= CacheRecords::kLongestText && values.size() <= CacheRecords::kMostValues)
            records_.add(item.hash, text, values);
    }
}

// Stops at a text that is yet to be computed, and returns its place; or `to`.
size_t Cache::write_known(size_t from, size_t to, Ids& out) const {
    for (;; ++from) {
        u32* end = out.room(Values::kMost * (to - from));
        from = write_inline(from, to, end);
        out.end_at(end);
        const Values& values = batch_->values[from];
        if (from == to || values.count() == Values::kNotComputed) return from;
        const u32* const words =
            values.count() == Values::kFresh ? fresh_.begin() : records_.words();
        out.append_short(words + values.words[0], values.words[1]);
    }
}

// Stops at a text whose values are elsewhere, and returns its place; or `to`.
inline size_t Cache::write_inline(size_t from, size_t to, u32*& end) const {
#ifdef LODESTAR_WIDE
    if (can_widen()) return write_inline_widely(from, to, end);
#endif
    u32* next = end;
    for (const Values* const all = batch_->values; from < to; ++from) {
        const u32 count = all[from].count();
        if (count > Values::kMost) break;
        std::memcpy(next, &all[from], sizeof(Values));
        reinterpret_cast<u8*>(next)[sizeof(Values) - 1] = 0;
        next += count;
    }
    end = next;
    return from;
}

#ifdef LODESTAR_WIDE
LODESTAR_WIDE size_t Cache::write_inline_widely(size_t from, size_t to, u32*& end) const {
    const Values* const all = batch_->values;
    u32 *next = end, written = 4;
    for (; to - from >= 4; from += 4)
        if ((written = wide::put_counted(wide::load_block(all + from), 4, next)) < 4) break;
    if (written == 4)
        written = wide::put_counted(wide::load_block(all + from), u32(to - from), next);
    end = next;
    return from + written;
}
#endif

}  // namespace lodestar
