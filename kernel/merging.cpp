#include "merging.hpp"

#include <bit>
#include <functional>
#include <map>
#include <queue>

namespace lodestar {
namespace {

constexpr u32 kLongestShortRow = 64, kScanStep = 16;

struct Portable {
    static u32 rank(const MergeTable& table, u64 key) { return table.rank(key); }
    static u32 lowest(const u32* values) {
        u32 best = values[0];
        for (u32 at = 1; at < kScanStep; ++at) best = std::min(best, values[at]);
        return best;
    }
};

#ifdef LODESTAR_SIMD
struct Vectorized {
    LODESTAR_SIMD static u32 rank(const MergeTable& table, u64 key) {
        return table.rank_with_vectors(key);
    }
    LODESTAR_SIMD static u32 lowest(const u32* values) { return simd::lowest_of_sixteen(values); }
};
#endif

// For short rows, a scan for the lowest rank is quicker than any queue. Each merge waits for two
// loads from large tables, so a group of rows advances in step and their loads overlap.
template <class Operations>
class RowGroup {
public:
    static constexpr u32 kRows = 32;

    explicit RowGroup(const MergeTable& table) : table_(table) {}

    void add(u32* symbols, u32 count) {
        State& row = rows_[size_];
        active_[size_++] = &row;
        row.symbols = symbols;
        row.width = (count + kScanStep - 2) & ~(kScanStep - 1);
        row.alive = ~u64{0} >> (64 - count);
        std::fill_n(row.candidates + (row.width - kScanStep), kScanStep, kNoMerge);
        for (u32 at = 0; at + 1 < count; ++at) {
            if ((symbols[at] | symbols[at + 1]) < MergeTable::kLowIds) {
                row.candidates[at] = table_.low_rank(symbols[at], symbols[at + 1]) << 6 | at;
            } else {
                ask(row, at, at + 1);
            }
        }
        if (size_ == kRows) finish();
    }

    void finish() {
        while (size_) {
            answer();
            choose();
            for (u32 at = 0; at < size_; ++at) merge(*active_[at]);
        }
    }

private:
    static constexpr u32 kNoMerge = MergeTable::kNoRank << 6;

    struct alignas(32) State {
        u32 candidates[kLongestShortRow];  // for the pair that begins at each position: rank,
                                           // position
        u32* symbols;
        u64 alive;
        u32 width, best;
    };

    struct Question {
        u64 key;
        u32* candidate;
    };

    void ask(State& row, u32 left, u32 right, bool exists = true) {
        const u64 key = table_.key(row.symbols[left], row.symbols[right]);
        table_.fetch(key);
        row.candidates[left] = kNoMerge | left;
        *next_question_ = {key, &row.candidates[left]};
        next_question_ += exists;
    }

    void answer() {
        for (const Question& question :
             std::span(questions_, std::exchange(next_question_, questions_)))
            *question.candidate =
                Operations::rank(table_, question.key) << 6 | (*question.candidate & 63);
    }

    // Finds each row's next merge, and drops the rows that have none.
    void choose() {
        u16 kept = 0;
        for (State* row : std::span(active_, size_)) {
            u32 best = Operations::lowest(row->candidates);
            for (u32 at = kScanStep; at < row->width; at += kScanStep)
                best = std::min(best, Operations::lowest(row->candidates + at));
            row->best = best;
            table_.fetch_result(best < kNoMerge ? best >> 6 : 0);
            active_[kept] = row;
            kept += best < kNoMerge;
        }
        size_ = kept;
    }

    // Where there is no neighbour, a question about the token and itself is made and not kept.
    void merge(State& row) {
        const u32 left = row.best & 63;
        const u64 own = u64{1} << left, earlier = row.alive & (own - 1);
        u64 later = row.alive & (~u64{1} << left);
        const u32 right = u32(std::countr_zero(later));
        row.alive ^= u64{1} << right;
        later &= later - 1;
        row.symbols[left] = table_.result(row.best >> 6);
        row.symbols[right] = kNone;
        row.candidates[right] = kNoMerge;
        ask(row, u32(63 - std::countl_zero(earlier ? earlier : own)), left, earlier != 0);
        ask(row, left, u32(std::countr_zero(later ? later : own)), later != 0);
    }

    const MergeTable& table_;
    State rows_[kRows];
    State* active_[kRows];
    Question questions_[kRows * kLongestShortRow];
    Question* next_question_ = questions_;
    u16 size_ = 0;  // not a u32, which every store to a symbol might change
};

// Candidates, as rank then position, lowest first. A heap of millions would miss the processor's
// caches at every step, so with `in_batches` each rank waits in a list of its own, which is sorted
// when its turn comes. The heap then holds only what arrives after its rank's turn has begun.
class MergeQueue {
public:
    explicit MergeQueue(bool in_batches) : begun_(in_batches ? 0 : kNone) {}

    void push(u32 rank, u32 position) {
        if (rank <= begun_) return heap_.push(u64{rank} << 32 | position);
        waiting_[rank].push(position);
    }

    bool pop(u32& rank, u32& position) {
        if (next_ == batch_.size() && heap_.empty() && !begin_batch()) return false;
        u64 lowest = next_ < batch_.size() ? u64{begun_} << 32 | batch_[next_] : ~u64{0};
        if (!heap_.empty() && heap_.top() < lowest) {
            lowest = heap_.top();
            heap_.pop();
        } else {
            ++next_;
        }
        rank = u32(lowest >> 32);
        position = u32(lowest);
        return true;
    }

private:
    bool begin_batch() {
        if (waiting_.empty()) return false;
        auto lowest = waiting_.extract(waiting_.begin());
        begun_ = lowest.key();
        batch_ = std::move(lowest.mapped());
        if (!std::is_sorted(batch_.begin(), batch_.end())) std::sort(batch_.begin(), batch_.end());
        next_ = 0;
        return true;
    }

    std::priority_queue<u64, std::vector<u64>, std::greater<>> heap_;
    std::map<u32, Buffer<u32>> waiting_;
    Buffer<u32> batch_;
    size_t next_ = 0;
    u32 begun_;
};

template <class Operations>
void merge_short_rows(const MergeTable& table, u32* symbols, std::span<const Row> rows) {
    RowGroup<Operations> group(table);
    for (const Row row : rows)
        if (const u32 count = row.end - row.begin; count > 1 && count <= kLongestShortRow)
            group.add(symbols + row.begin, count);
    group.finish();
}

#ifdef LODESTAR_SIMD
[[gnu::flatten]] LODESTAR_SIMD void merge_short_rows_with_vectors(const MergeTable& table,
                                                                  u32* symbols,
                                                                  std::span<const Row> rows) {
    merge_short_rows<Vectorized>(table, symbols, rows);
}
#endif

}  // namespace

void merge_rows(const MergeTable& table, u32* symbols, std::span<const Row> rows, Pulse& pulse) {
    u64 unused = 0;
    for (const Row row : rows)
        if (row.end - row.begin > kLongestShortRow)
            merge_by_queue(table, {symbols + row.begin, symbols + row.end}, {0, unused}, pulse);
    pulse.add(8 * rows.size());
#ifdef LODESTAR_SIMD
    if (can_vectorize()) return merge_short_rows_with_vectors(table, symbols, rows);
#endif
    merge_short_rows<Portable>(table, symbols, rows);
}

bool Dropout::sets_aside() {
    if (probability <= 0) return false;
    u64 bits = state += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return double((bits ^ bits >> 31) >> 11) * 0x1p-53 < probability;
}

void merge_by_queue(const MergeTable& table, std::span<u32> symbols, Dropout dropout,
                    Pulse& pulse) {
    const u32 count = u32(symbols.size());
    struct Link {
        u32 previous, next, rank;  // the rank of the pair that begins here
    };
    const Table<Link> links(count);
    MergeQueue queue(count > 4096);
    const auto consider = [&](u32 left) {
        Link& link = links[left];
        link.rank =
            link.next < count ? table.rank(symbols[left], symbols[link.next]) : MergeTable::kNoRank;
        if (link.rank != MergeTable::kNoRank) queue.push(link.rank, left);
    };
    for (u32 at = 0; at < count; ++at) {
        links[at] = {at - 1, at + 1, 0};
        consider(at);
    }

    std::vector<std::pair<u32, u32>> set_aside;
    for (u32 rank, left; queue.pop(rank, left);) {
        pulse.add(4);
        if (dropout.sets_aside()) {
            set_aside.emplace_back(rank, left);
            continue;
        }
        for (const auto& [old_rank, position] : set_aside) queue.push(old_rank, position);
        set_aside.clear();

        Link& link = links[left];
        if (link.rank != rank) continue;
        symbols[left] = table.result(rank);
        symbols[link.next] = kNone;
        links[link.next].rank = MergeTable::kNoRank;
        link.next = links[link.next].next;
        if (link.next < count) links[link.next].previous = left;
        if (link.previous != kNone) consider(link.previous);
        consider(left);
    }
}

}  // namespace lodestar
