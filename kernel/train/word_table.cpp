#include "train/word_table.hpp"

#include <bit>
#include <stdexcept>

#include "hash.hpp"
#include "utf8.hpp"

namespace lodestar::train {
namespace {

static_assert(std::endian::native == std::endian::little, "dumps are little-endian");

constexpr int kTagBits = 26;
constexpr u64 kTagMask = (u64{1} << kTagBits) - 1;
constexpr size_t kTaskBytes = 1 << 16;
constexpr size_t kGathererBytes = 12 << 20;
// Words wait for their shards in lots that stay in the processor's cache.
constexpr size_t kHandOverBytes = 1 << 16;
constexpr size_t kAhead = 8;

size_t shard_of(u64 hash) { return hash >> 58; }

// A word of up to 8 bytes as a number, read without a loop. Words of one length never collide.
u64 short_word(const char* data, size_t size) {
    if (size >= 4) return load<u32>(data) | u64{load<u32>(data + size - 4)} << 32;
    if (size == 0) return 0;
    return u8(data[0]) | u8(data[size / 2]) << 8 | u8(data[size - 1]) << 16;
}

bool same(std::string_view a, std::string_view b) {
    if (a.size() != b.size()) return false;
    return a.size() <= 8 ? short_word(a.data(), a.size()) == short_word(b.data(), b.size())
                         : a == b;
}

void write_record(char* to, std::string_view word, u64 count) {
    u32 size = static_cast<u32>(word.size());
    std::memcpy(to, &count, 8);
    std::memcpy(to + 8, &size, 4);
    std::copy(word.begin(), word.end(), to + WordSet::kHeader);
}

}  // namespace

void WordSet::add(std::string_view word, u64 hash, u64 count) {
    size_t mask = slots_.size() - 1, at = hash & mask;
    for (; slots_[at]; at = (at + 1) & mask) {
        size_t record = (slots_[at] >> kTagBits) - 1;
        if (((slots_[at] ^ hash) & kTagMask) == 0 && same(word_at(record), word)) {
            count += load<u64>(&records_[record]);
            std::memcpy(&records_[record], &count, 8);
            return;
        }
    }
    if (word.size() >= kNone) throw std::length_error("a word is longer than 4 GiB");
    size_t record = records_.extend(kHeader + word.size());
    write_record(&records_[record], word, count);
    slots_[at] = (record + 1) << kTagBits | (hash & kTagMask);
    if (++size_ * 2 > slots_.size()) grow();
}

void WordSet::grow() {
    auto old = std::exchange(slots_, std::vector<u64>(slots_.size() * 2));
    size_t mask = slots_.size() - 1;
    for (u64 slot : old) {
        if (!slot) continue;
        size_t at = (mask <= kTagMask ? slot : hash_bytes(word_at((slot >> kTagBits) - 1))) & mask;
        while (slots_[at]) at = (at + 1) & mask;
        slots_[at] = slot;
    }
}

void WordSet::clear() {
    records_.clear();
    std::fill(slots_.begin(), slots_.end(), 0);
    size_ = 0;
}

void WordTable::gather(const Cutting& cutting, std::span<const std::string_view> documents,
                       Gatherer& chunks) {
    cutting.first->cut(documents, [&](std::span<const std::string_view> pieces) {
        for (std::string_view piece : pieces) {
            if (!cutting.cutter) {
                chunks.add(piece);
                continue;
            }
            cutting.cutter->for_each_run(piece, [&](const u32* cuts, size_t count) {
                chunks.add_chunks(piece.data(), cuts, count);
            });
        }
        if (chunks.memory_bytes() > 2 * kGathererBytes) flush(cutting, chunks);
    });
}

void WordTable::flush(const Cutting& cutting, Gatherer& chunks) {
    struct Entry {
        size_t start, size;
        u64 hash, count;
    };
    std::array<std::vector<Entry>, kShards> by_shard;
    std::string words;
    const auto hand_over = [&] {
        for (size_t shard = 0; shard < kShards; ++shard) {
            std::vector<Entry>& entries = by_shard[shard];
            std::lock_guard lock(locks_[shard]);
            for (size_t at = 0; at < entries.size(); ++at) {
                if (at + kAhead < entries.size()) shards_[shard].expect(entries[at + kAhead].hash);
                auto [start, size, hash, count] = entries[at];
                shards_[shard].add({words.data() + start, size}, hash, count);
            }
            entries.clear();
        }
        words.clear();
    };
    u64 weight = 0;
    const WordSource::Take take = [&](std::span<const std::string_view> batch) {
        for (std::string_view word : batch) {
            if (word.empty()) continue;
            u64 hash = hash_bytes(word);
            by_shard[shard_of(hash)].push_back({words.size(), word.size(), hash, weight});
            words += word;
            if (words.size() > kHandOverBytes) hand_over();
        }
    };
    // A call of `cut` costs more than a chunk does, so the chunks of one count go together.
    PairMap<std::vector<std::string_view>> by_count;
    chunks.each([&](std::string_view chunk, u64 count) { by_count[count].push_back(chunk); });
    by_count.each([&](u64 count, std::span<const std::string_view> alike) {
        weight = count;
        cutting.cutter ? cutting.rest->cut(alike, take) : take(alike);
    });
    hand_over();
    chunks.clear();
}

void WordTable::count(const Cutting& cutting, std::span<const std::string_view> documents,
                      size_t threads, const Pulse& pulse) {
    std::vector<size_t> bounds = {0};
    for (size_t at = 0, bytes = 0; at < documents.size(); ++at) {
        bytes += documents[at].size();
        if (bytes < kTaskBytes && at + 1 < documents.size()) continue;
        bounds.push_back(at + 1);
        bytes = 0;
    }
    size_t tasks = bounds.size() - 1;
    gatherers_.resize(std::max({gatherers_.size(), std::min(threads, tasks), size_t{1}}));
    in_parallel(tasks, threads, pulse, [&](size_t task, size_t worker) {
        gather(cutting, documents.subspan(bounds[task], bounds[task + 1] - bounds[task]),
               gatherers_[worker]);
    });
    // A thread that flushes alone keeps the others waiting for the next call.
    auto is_full = [](const Gatherer& chunks) { return chunks.memory_bytes() > kGathererBytes; };
    if (std::any_of(gatherers_.begin(), gatherers_.end(), is_full)) flush_all(cutting, threads);
}

void WordTable::count_lines(const Cutting& cutting, std::string_view lines, size_t threads,
                            const Pulse& pulse) {
    std::vector<std::string_view> documents;
    while (!lines.empty()) {
        size_t length = std::min(lines.find('\n'), lines.size() - 1) + 1;
        documents.push_back(lines.substr(0, length));
        lines.remove_prefix(length);
    }
    count(cutting, documents, threads, pulse);
}

void WordTable::count_within(const Cutting& cutting, const WordTable& texts, size_t threads,
                             const Pulse& pulse) {
    gatherers_.resize(std::clamp<size_t>(threads, 1, kShards));
    in_parallel(kShards, gatherers_.size(), pulse, [&](size_t shard, size_t worker) {
        PairMap<std::vector<std::string_view>> by_count;
        texts.shards_[shard].each([&](std::string_view text, u64 count) {
            const char* const end = text.data() + text.size();
            if (!utf8::is_valid({utf8::skip_ascii(text.data(), end), end}))
                throw std::invalid_argument("the word counts hold text that is not UTF-8");
            if (count) by_count[count].push_back(text);
        });
        by_count.each([&](u64 count, std::span<const std::string_view> alike) {
            gatherers_[worker].weigh(count);
            gather(cutting, alike, gatherers_[worker]);
        });
    });
    settle(cutting, threads);
}

void WordTable::flush_all(const Cutting& cutting, size_t threads) {
    in_parallel(
        gatherers_.size(), threads, [] {},
        [&](size_t at, size_t) { flush(cutting, gatherers_[at]); });
}

void WordTable::settle(const Cutting& cutting, size_t threads) {
    flush_all(cutting, threads);
    gatherers_.clear();
}

void WordTable::add(std::string_view word, u64 count) {
    u64 hash = hash_bytes(word);
    shards_[shard_of(hash)].add(word, hash, count);
}

void WordTable::add_table(const WordTable& other, u64 floor, const Pulse& pulse) {
    other.each(pulse, [&](std::string_view word, u64 count) {
        if (count >= floor) add(word, count);
    });
}

void WordTable::add_dump(std::string_view dump, double times, const Pulse& pulse) {
    u64 met = 0, added = 0;
    for (size_t done = 0; !dump.empty(); ++done) {
        size_t size = dump.size() < WordSet::kHeader ? 0 : load<u32>(dump.data() + 8);
        if (size == 0 || size > dump.size() - WordSet::kHeader)
            throw std::invalid_argument("a record of the word counts is cut short");
        met += load<u64>(dump.data());
        const u64 due = times == 1 ? met : u64(double(met) * times + 0.5);
        if (const u64 count = due - std::exchange(added, due))
            add(dump.substr(WordSet::kHeader, size), count);
        dump.remove_prefix(WordSet::kHeader + size);
        if (done % 4096 == 0) pulse();
    }
}

std::string WordTable::dump(const Pulse& pulse) const {
    std::vector<std::pair<std::string_view, u64>> words;
    size_t bytes = 0, compared = 0;
    each(pulse, [&](std::string_view word, u64 count) {
        words.emplace_back(word, count);
        bytes += WordSet::kHeader + word.size();
    });
    std::sort(words.begin(), words.end(), [&](const auto& a, const auto& b) {
        if (++compared % 65536 == 0) pulse();
        return a.first < b.first;
    });
    std::string records(bytes, '\0');
    char* to = records.data();
    for (auto [word, count] : words) {
        write_record(to, word, count);
        to += WordSet::kHeader + word.size();
    }
    return records;
}

size_t WordTable::size() const {
    size_t total = 0;
    for (const WordSet& shard : shards_) total += shard.size();
    return total;
}

size_t WordTable::memory_bytes() const {
    size_t total = 0;
    for (const WordSet& shard : shards_) total += shard.memory_bytes();
    return total;
}

std::pair<u64, u64> WordTable::totals() const {
    u64 occurrences = 0, bytes = 0;
    each([] {},
         [&](std::string_view word, u64 count) {
             occurrences += count;
             bytes += count * word.size();
         });
    return {occurrences, bytes};
}

std::map<u32, u64> WordTable::form_counts(bool raw, const Pulse& pulse) const {
    std::vector<u64> counts;
    each(pulse, [&](std::string_view word, u64 count) {
        each_form(word, raw, [&](u32 form) {
            if (form >= counts.size()) counts.resize(size_t{form} + 1);
            counts[form] += count;
        });
    });
    std::map<u32, u64> found;
    for (u32 form = 0; form < counts.size(); ++form)
        if (counts[form]) found.emplace_hint(found.end(), form, counts[form]);
    return found;
}

}  // namespace lodestar::train
