#include "train/lattice.hpp"

namespace lodestar::train {
namespace {

constexpr size_t kTaskCells = 1 << 14;
constexpr size_t kAhead = 16;
constexpr double kScale = 65536;

// What the inner loops need of a piece, in one cache line access.
struct Edge {
    double probability;
    u32 shorter, length;
};

}  // namespace

Lattice::Lattice(const WordTable& table, bool raw, size_t max_length, u64 min_frequency,
                 size_t seeds, const Pulse& pulse) {
    std::vector<u32> spelled;
    text_ = SymbolText<u32>::of([&](auto emit, bool) {
        table.each(pulse, [&](std::string_view word, u64 count) {
            spelled.clear();
            each_form(word, raw, [&](u32 form) { spelled.push_back(form >> 2); });
            emit(spelled, count);
        });
    });
    std::vector<u8> closed;
    find_substrings(max_length, min_frequency, closed, pulse);

    std::vector<u32> order;
    size_t singles = 0;
    for (u32 id = 0; id < pieces_.size(); ++id) {
        singles += pieces_[id].length == 1;
        if (pieces_[id].length == 1 || closed[id]) order.push_back(id);
    }
    auto rank = [&](u32 id) {
        const Piece& piece = pieces_[id];
        return std::pair(piece.length == 1, piece.count * piece.length);
    };
    size_t compared = 0;
    auto before = [&](u32 a, u32 b) {
        if (++compared % 65536 == 0) pulse();
        if (rank(a) != rank(b)) return rank(a) > rank(b);
        auto first = units(a), second = units(b);
        return std::lexicographical_compare(first.begin(), first.end(), second.begin(),
                                            second.end());
    };
    if (seeds < order.size() - singles) {
        std::nth_element(order.begin(), order.begin() + singles + seeds, order.end(), before);
        order.resize(singles + seeds);
    }
    std::sort(order.begin(), order.end(), before);
    renumber(order);
    plan_tasks();
}

// Grows the frequent substrings a unit at a time. One is `closed` unless a substring that is a unit
// longer occurs just as often.
void Lattice::find_substrings(size_t max_length, u64 min_frequency, std::vector<u8>& closed,
                              const Pulse& pulse) {
    struct Seen {
        u64 count = 0;
        u32 example = 0, id = kNone;
    };
    const Block<u32>& cells = text_.cells;
    longest_.assign(cells.size(), kNone);
    std::vector<u32> starts;
    for (u32 at = 0; at < cells.size(); ++at)
        if (cells[at] != kNone) starts.push_back(at);
    for (u32 length = 1; length <= max_length && !starts.empty(); ++length) {
        PairMap<Seen> seen;
        auto key = [&](size_t i) {
            return pair_key(longest_[starts[i]], cells[starts[i] + length - 1]);
        };
        auto look_ahead = [&](size_t i) {
            if (i + kAhead < starts.size()) seen.expect(key(i + kAhead));
            if (i % 65536 == 0) pulse();
        };
        auto run = text_.runs.begin();
        for (size_t i = 0; i < starts.size(); ++i) {
            look_ahead(i);
            while (starts[i] >= run->end) ++run;
            Seen& substring = seen[key(i)];
            substring.count += run->weight;
            substring.example = starts[i];
        }
        seen.each([&](u64 pair, Seen& substring) {
            if (length > 1 && substring.count < min_frequency) return;
            substring.id = static_cast<u32>(pieces_.size());
            pieces_.push_back({left_of(pair), length, substring.example, substring.count});
            closed.push_back(true);
            if (length == 1) return;
            for (u32 part : {left_of(pair), longest_[substring.example + 1]})
                if (pieces_[part].count == substring.count) closed[part] = false;
        });
        u32 first_id = kNone;
        for (size_t i = 0; i < starts.size(); ++i) {
            look_ahead(i);
            u32 id = seen.find(key(i))->id;
            if (id != kNone) longest_[starts[i]] = id;
            first_id = std::min(first_id, id);
        }
        // A longer substring can be frequent only if both of its parts of this length are.
        auto is_new = [&](u32 at) { return longest_[at] != kNone && longest_[at] >= first_id; };
        std::erase_if(starts, [&](u32 at) { return !is_new(at) || !is_new(at + 1); });
    }
}

void Lattice::renumber(const std::vector<u32>& order) {
    std::vector<u32> renamed(pieces_.size(), kNone);
    for (u32 id = 0; id < order.size(); ++id) renamed[order[id]] = id;
    auto nearest = [&](u32 id) {
        while (id != kNone && renamed[id] == kNone) id = pieces_[id].shorter;
        return id == kNone ? kNone : renamed[id];
    };
    for (u32 id = 0; id < pieces_.size(); ++id) renamed[id] = nearest(id);
    for (u32& id : longest_) id = nearest(id);
    std::vector<Piece> kept;
    for (u32 id : order) {
        kept.push_back(pieces_[id]);
        kept.back().shorter = nearest(pieces_[id].shorter);
    }
    pieces_ = std::move(kept);
}

void Lattice::keep(std::span<const u8> marks) {
    if (marks.size() != size()) throw std::invalid_argument("there must be a mark for each piece");
    std::vector<u32> order;
    for (u32 id = 0; id < size(); ++id)
        if (marks[id] || pieces_[id].length == 1) order.push_back(id);
    renumber(order);
}

void Lattice::plan_tasks() {
    size_t begin = 1;
    for (auto [end, weight] : text_.runs) {
        while (begin < end) {
            size_t stop = std::min(end, begin + kTaskCells);
            while (text_.cells[stop - 1] != kNone) ++stop;
            tasks_.push_back({std::exchange(begin, stop), stop, weight});
        }
    }
}

std::span<const u32> Lattice::units(size_t piece) const {
    return {&text_.cells[pieces_.at(piece).example], pieces_[piece].length};
}

std::vector<u64> Lattice::occurrences() const {
    std::vector<u64> counts;
    for (const Piece& piece : pieces_) counts.push_back(piece.count);
    return counts;
}

// Calls work(longest pieces of a word, its weight, sums); each thread has a copy of `work`.
// The sums are integers, so the order of words and the number of threads cannot change them.
template <class Work>
std::vector<u64> Lattice::sum_over_words(size_t threads, const Pulse& pulse, Work work) const {
    threads = std::clamp<size_t>(threads, 1, tasks_.size() + 1);
    std::vector<std::vector<u64>> sums(threads, std::vector<u64>(size()));
    in_parallel(tasks_.size(), threads, pulse, [&](size_t task, size_t worker) {
        Work own = work;
        auto [begin, end, weight] = tasks_[task];
        for (size_t at = begin; at < end; ++at) {
            if (longest_[at] != kNone) continue;
            own(std::span(&longest_[begin], at - begin), weight, sums[worker].data());
            begin = at + 1;
        }
    });
    for (size_t worker = 1; worker < threads; ++worker)
        for (size_t id = 0; id < size(); ++id) sums[0][id] += sums[worker][id];
    return std::move(sums[0]);
}

std::vector<u64> Lattice::expected(std::span<const double> probabilities, size_t threads,
                                   const Pulse& pulse) const {
    if (probabilities.size() != size())
        throw std::invalid_argument("there must be a probability for each piece");
    std::vector<Edge> edges;
    u32 max_length = 1;
    for (size_t id = 0; id < size(); ++id) {
        edges.push_back({probabilities[id], pieces_[id].shorter, pieces_[id].length});
        max_length = std::max(max_length, pieces_[id].length);
    }
    struct Step {
        double weight;
        u32 id, length;
    };
    auto work = [&edges, ratios = std::vector<double>(), reach = std::vector<double>(),
                 steps = std::vector<Step>(), spans = std::vector<double>(max_length + 1)](
                    std::span<const u32> word, u64 weight, u64* sums) mutable {
        ratios.resize(word.size());
        for (size_t at = word.size(); at--;) {
            spans[1] = 1;
            for (u32 n = 1; n < edges[word[at]].length; ++n)
                spans[n + 1] = spans[n] * ratios[at + n];
            double total = 0;
            for (u32 id = word[at]; id != kNone; id = edges[id].shorter) {
                steps.push_back(
                    {edges[id].probability * spans[edges[id].length], id, edges[id].length});
                total += steps.back().weight;
            }
            ratios[at] = 1 / total;
        }
        reach.assign(word.size() + 1, 0);
        reach[0] = static_cast<double>(weight) * kScale;
        for (size_t at = 0; at < word.size(); ++at) {
            double leaving = reach[at] * ratios[at];
            do {
                Step step = steps.back();
                steps.pop_back();
                double flow = leaving * step.weight;
                reach[at + step.length] += flow;
                sums[step.id] += static_cast<std::int64_t>(flow);
            } while (!steps.empty() && steps.back().length > 1);
        }
    };
    return sum_over_words(threads, pulse, work);
}

std::vector<u64> Lattice::detours(size_t threads, const Pulse& pulse) const {
    std::vector<std::pair<u32, u32>> edges;
    for (const Piece& piece : pieces_) edges.emplace_back(piece.shorter, piece.length);
    // The fewest tokens after each position and before it; then, for each token of one shortest
    // spelling, the shortest spelling that covers the token's first unit with another edge.
    auto work = [&edges, after = std::vector<u32>(), before = std::vector<u32>(),
                 first = std::vector<u32>(), other = std::vector<u32>()](
                    std::span<const u32> word, u64 weight, u64* sums) mutable {
        size_t size = word.size();
        after.assign(size + 1, kNone);
        before.assign(size + 1, kNone);
        other.assign(size, kNone);
        first.resize(size);
        after[size] = before[0] = 0;
        for (size_t at = size; at--;)
            for (u32 id = word[at]; id != kNone; id = edges[id].first)
                if (u32 tokens = after[at + edges[id].second] + 1; tokens < after[at])
                    after[at] = tokens, first[at] = id;
        for (size_t at = 0, next = 0; at < size; ++at) {
            u32 taken = at == next ? first[at] : kNone;
            if (at == next) next += edges[taken].second;
            for (u32 id = word[at]; id != kNone; id = edges[id].first) {
                size_t end = at + edges[id].second;
                before[end] = std::min(before[end], before[at] + 1);
                if (id == taken) continue;
                u32 tokens = before[at] + 1 + after[end];
                for (size_t start = taken == kNone ? next : at; start < end;
                     start += edges[first[start]].second)
                    other[start] = std::min(other[start], tokens);
            }
        }
        for (size_t at = 0; at < size; at += edges[first[at]].second)
            if (other[at] != kNone) sums[first[at]] += weight * (other[at] - after[0]);
    };
    return sum_over_words(threads, pulse, work);
}

}  // namespace lodestar::train
