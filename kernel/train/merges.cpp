// Training runs in epochs. An epoch counts all pairs, indexes the exact positions of those above a
// floor, and merges while the best pair is above it. No pair below the floor can overtake them,
// since a merge only lowers old counts, so the floor bounds memory without changing the result.
#include "train/merges.hpp"

#include "byte_alphabet.hpp"
#include "train/pair_queue.hpp"
#include "train/symbol_text.hpp"

namespace lodestar::train {
namespace {

constexpr size_t kAhead = 12;
constexpr size_t kPairsPerMerge = 2;  // candidates kept for each merge still to be made

// A token's runs of bytes that are not white space, and whether one touches each of its ends.
struct Wording {
    u16 words = 0;
    bool opens = false, closes = false;

    explicit Wording(std::string_view token) {
        for (const char* at = token.data(); at < token.data() + token.size();) {
            const bool first = at == token.data();
            const u32 code = utf8::next(at);
            const auto& spelled = byte_alphabet::kCharacter;
            const bool in_word =
                code != spelled[' '] && (code < spelled['\t'] || code > spelled['\r']);
            words += in_word && !closes;
            opens |= in_word && first;
            closes = in_word;
        }
    }
    u32 words_with(Wording right) const { return words + right.words - (closes && right.opens); }
};

// What outlives an epoch.
struct Job {
    const MergeRules& rules;
    Vocabulary& vocabulary;
    const Pulse& pulse;
    PairMap<u32> ids = {};  // by a token's hash, or the next free number
    std::unordered_set<u64> skipped = {};
    std::vector<Wording> wordings = {};
    size_t memory = 0;  // bytes that the text and the positions may take together
    size_t partitions = 1;
    bool has_begun = false;

    size_t remaining() const {
        return rules.vocab_size - std::min(rules.vocab_size, vocabulary.tokens.size());
    }
    size_t pairs_to_keep() const { return kPairsPerMerge * remaining() + rules.budget / 4096 + 1; }
    u64 least_count() const { return std::max<u64>(rules.min_frequency, 1); }
    bool fits(u64 key) const {
        const auto& lengths = vocabulary.lengths;
        return lengths[left_of(key)] + lengths[right_of(key)] <= rules.max_length &&
               has_fitting_words(key);
    }
    bool has_fitting_words(u64 key) const {
        if (!rules.most_words) return true;
        const u32 words = wordings[left_of(key)].words_with(wordings[right_of(key)]);
        return rules.least_words <= words && words <= rules.most_words;
    }
    // The id that a token has already; or else `fresh`, under which it is then known.
    u32 id_of(std::string_view token, u32 fresh) {
        for (u64 key = hash_bytes(token) >> 2;; ++key) {
            const u32* known = ids.find(key);
            if (!known) return ids[key] = fresh;
            if (vocabulary.tokens[*known] == token) return *known;
        }
    }
    void note_wording(std::string_view token) {
        if (rules.most_words) wordings.emplace_back(token);
    }
    std::string product(u64 key) const {
        std::string_view right = vocabulary.tokens[right_of(key)];
        if (right.starts_with(rules.prefix)) right.remove_prefix(rules.prefix.size());
        return std::string(vocabulary.tokens[left_of(key)]).append(right);
    }
};

template <class Cell>
class Epoch {
public:
    static constexpr Cell kGap = SymbolText<Cell>::kGap;

    Epoch(SymbolText<Cell>& text, Job& job)
        : text_(text), job_(job), spans_(job.vocabulary.tokens.size(), 1) {
        size_t spare = job.memory - std::min(job.memory, text.cells.size() * sizeof(Cell));
        room_ = job.rules.likelihood ? ~size_t{0} : std::max(job.rules.budget, spare / sizeof(u32));
    }

    // Merges for as long as this epoch can, leaves the text compact, and says if more may follow.
    bool run() {
        PairQueue queue = index_pairs();
        Vocabulary& vocabulary = job_.vocabulary;
        size_t trim_at = 2 * std::max(queue.size(), job_.pairs_to_keep());
        while (job_.remaining()) {
            job_.pulse();
            std::optional<Pair> best = queue.take();
            if (!best) return queue.floor() > job_.least_count() && finish();
            std::string product = job_.product(best->key);
            if (job_.rules.banned.contains(product)) {
                job_.skipped.insert(best->key);
                continue;
            }
            u32 left = left_of(best->key), right = right_of(best->key);
            u32 fresh = static_cast<u32>(vocabulary.tokens.size());
            vocabulary.merges.emplace_back(left, right);
            spans_.push_back(spans_[left] + spans_[right]);
            u64 merged = rewrite(*best, fresh);
            // A product that exists already can raise old counts, so they are taken anew.
            if (u32 id = job_.id_of(product, fresh); id != fresh) return finish(fresh, id);
            job_.note_wording(product);
            vocabulary.tokens.push_back(std::move(product));
            vocabulary.lengths.push_back(vocabulary.lengths[left] + vocabulary.lengths[right]);
            queue.merged(best->key, fresh, merged);
            update(queue, *best, fresh);
            if (fresh + 1 == kGap || places_.size() > room_) return finish();
            if (queue.size() > trim_at && !job_.rules.likelihood) {
                queue.trim(job_.pairs_to_keep());
                trim_at = 2 * std::max(queue.size(), job_.pairs_to_keep());
            }
        }
        return false;
    }

private:
    struct Tally {
        u64 count = 0;
        u64 places = 0;  // how many; later, where the next one goes
    };
    static constexpr u64 kUntracked = ~u64{0};

    bool finish(u32 from = kNone, u32 to = kNone) {
        places_ = {};
        text_.compact(spans_, from, to, job_.pulse);
        return true;
    }

    // Calls visit(key, position, weight) for each pair of the compact text, while it returns true.
    // `visit` is expected to look the key up in `map`.
    template <class Map, class Visit>
    bool each_pair(const Map& map, Visit visit) const {
        const Cell* cells = text_.cells.data();
        return text_.scan(job_.pulse, [&](size_t at, u64 weight) {
            if (at + kAhead < text_.cells.size())
                map.expect(pair_key(cells[at + kAhead - 1], cells[at + kAhead]));
            return cells[at - 1] == kGap || cells[at] == kGap ||
                   visit(pair_key(cells[at - 1], cells[at]), at - 1, weight);
        });
    }

    // Counts one partition of the pairs at a time. False if a partition holds too many.
    bool count_pairs(std::vector<Pair>& pairs, u64& floor) const {
        size_t most = job_.rules.budget / 8 + 16, mask = job_.partitions - 1;
        for (size_t partition = 0; partition <= mask; ++partition) {
            PairMap<Tally> tallies;
            bool complete = each_pair(tallies, [&](u64 key, size_t, u64 weight) {
                if (mask && (key * 0xD6E8FEB86659FD93 >> 40 & mask) != partition) return true;
                Tally& tally = tallies[key];
                tally.count += weight;
                ++tally.places;
                return tallies.size() < most;
            });
            if (!complete) return false;
            tallies.each([&](u64 key, Tally tally) {
                if (tally.count >= floor && job_.fits(key) && !job_.skipped.contains(key))
                    pairs.push_back({key, tally.count, 0, static_cast<u32>(tally.places)});
            });
            if (job_.rules.likelihood) continue;
            floor = std::max(floor, count_at_rank(pairs, job_.pairs_to_keep()));
            std::erase_if(pairs, [&](const Pair& pair) { return pair.count < floor; });
        }
        return true;
    }

    PairQueue index_pairs() {
        std::vector<Pair> pairs;
        u64 floor = job_.least_count();
        // Each word takes a merge of its own, at its count or above, unless a rule forbids that.
        if (!std::exchange(job_.has_begun, true) && !job_.rules.likelihood)
            floor = std::max(floor, text_.count_of_word(job_.remaining()));
        for (; !count_pairs(pairs, floor); job_.partitions *= 2) pairs.clear();
        release_memory();
        std::sort(pairs.begin(), pairs.end(), [](auto& a, auto& b) { return a.count > b.count; });
        PairMap<u64> cursors;
        size_t total = 0;
        for (Pair& pair : pairs) {
            if (pair.count < floor) break;
            cursors[pair.key] = pair.places = total;
            // Half of the room is left for the pairs that merging makes.
            if ((total += pair.size) > room_ / 2) floor = pair.count;
        }
        room_ = std::max(room_, 2 * total);
        places_.resize(total);
        each_pair(cursors, [&](u64 key, size_t at, u64) {
            if (u64* cursor = cursors.find(key)) places_[(*cursor)++] = static_cast<u32>(at);
            return true;
        });
        return PairQueue(std::move(pairs), floor, symbol_counts());
    }

    std::vector<u64> symbol_counts() const {
        if (!job_.rules.likelihood) return {};
        std::vector<u64> counts(spans_.size());
        text_.scan(job_.pulse, [&](size_t at, u64 weight) {
            if (text_.cells[at] != kGap) counts[text_.cells[at]] += weight;
            return true;
        });
        return counts;
    }

    // Writes `product` over the pair, left to right, and tallies its neighbours: the one before in
    // slot 2 * symbol, the one after in the next. Keeps the live positions; returns their weight.
    u64 rewrite(Pair& pair, u32 product) {
        Cell* cells = text_.cells.data();
        u32* places = &places_[pair.places];
        u32 left = left_of(pair.key), right = right_of(pair.key), live = 0;
        size_t middle = spans_[left], span = spans_[product];
        auto holds_pair = [&](size_t at) {
            return cells[at] == left && cells[at + middle] == right;
        };
        tallies_.resize(2 * spans_.size());
        const auto* run = text_.runs.data();
        u64 merged = 0;
        for (size_t i = 0; i < std::min<size_t>(pair.size, kAhead); ++i)
            prefetch(cells + places[i]);
        for (size_t i = 0; i < pair.size; ++i) {
            if (i + kAhead < pair.size) prefetch(cells + places[i + kAhead]);
            size_t at = places[i];
            if (!holds_pair(at)) continue;
            if (at >= run->end) run = text_.run_at(at);
            cells[at] = cells[at + middle] = cells[at + span - 1] = static_cast<Cell>(product);
            Cell before = cells[at - 1], after = cells[at + span];
            if (before != kGap && before != product) tally(2 * before, run->weight);
            if (after != kGap)
                tally(2 * (holds_pair(at + span) ? product : after) + 1, run->weight);
            places[live++] = static_cast<u32>(at);
            merged += run->weight;
        }
        pair.size = live;
        return merged;
    }

    void tally(u32 slot, u64 weight) {
        if (tallies_[slot].places++ == 0) touched_.push_back(slot);
        tallies_[slot].count += weight;
    }

    // Moves the tallied counts from the old pairs to the product's, and indexes those.
    void update(PairQueue& queue, const Pair& pair, u32 product) {
        u32 left = left_of(pair.key), right = right_of(pair.key);
        auto old_pair = [&](u32 slot) {
            u32 other = slot / 2;
            return slot % 2 ? pair_key(right, other == product ? left : other)
                            : pair_key(other, left);
        };
        for (u32 slot : touched_) queue.expect(old_pair(slot));
        for (u32 slot : touched_) {
            u32 other = slot / 2;
            bool after = slot % 2;
            Tally& tally = tallies_[slot];
            queue.subtract(old_pair(slot), tally.count);
            u64 key = after ? pair_key(product, other) : pair_key(other, product);
            u32 size = static_cast<u32>(std::exchange(tally.places, kUntracked));
            if (tally.count < queue.floor() || !job_.fits(key)) continue;
            tally.places = places_.extend(size);
            queue.add({key, tally.count, tally.places, size});
        }
        auto note = [&](u32 slot, size_t at) {
            if (tallies_[slot].places != kUntracked)
                places_[tallies_[slot].places++] = static_cast<u32>(at);
        };
        const Cell* cells = text_.cells.data();
        for (size_t i = 0; i < pair.size; ++i) {
            if (i + kAhead < pair.size) prefetch(cells + places_[pair.places + i + kAhead]);
            size_t at = places_[pair.places + i];
            Cell before = cells[at - 1], after = cells[at + spans_[product]];
            if (before != kGap && before != product) note(2 * before, at - spans_[before]);
            if (after != kGap) note(2 * after + 1, at);
        }
        for (u32 slot : touched_) tallies_[slot] = {};
        touched_.clear();
    }

    SymbolText<Cell>& text_;
    Job& job_;
    std::vector<u32> spans_;  // the cells that each symbol takes
    Block<u32> places_;       // each pair's positions, ascending
    size_t room_;
    std::vector<Tally> tallies_;
    std::vector<u32> touched_;
};

// Cells are 16 bits wide for as long as the ids fit, by when the text has shrunk severalfold.
template <class Words>
void learn(Words words, const MergeRules& rules, Vocabulary& vocabulary, const Pulse& pulse) {
    Job job{rules, vocabulary, pulse};
    for (u32 id = 0; id < vocabulary.tokens.size(); ++id) {
        job.id_of(vocabulary.tokens[id], id);
        job.note_wording(vocabulary.tokens[id]);
    }
    auto is_narrow = [&] { return vocabulary.tokens.size() < SymbolText<u16>::kGap; };
    SymbolText<u32> wide;
    if (is_narrow()) {
        auto narrow = SymbolText<u16>::of(words);
        job.memory = narrow.cells.size() * 5 / 2;
        while (is_narrow())
            if (!Epoch(narrow, job).run()) return;
        wide = narrow.widen();
    } else {
        wide = SymbolText<u32>::of(words);
        job.memory = wide.cells.size() * 5;
    }
    while (Epoch(wide, job).run()) {
    }
}

void check_symbol(u32 id, const Vocabulary& vocabulary) {
    if (id != kNone && id >= vocabulary.tokens.size())
        throw std::invalid_argument("a word holds a symbol that is not among the tokens");
}

// Words as ids, end to end; where each ends, and its count.
struct EncodedWords {
    Ids ids;
    std::vector<size_t> ends;
    std::vector<u64> counts;

    void encode(const WordSet& words, const Model& model, ModelScratch& scratch) {
        constexpr size_t kBatch = 512;
        std::vector<std::string_view> pieces;
        words.each([&](std::string_view word, u64 count) {
            pieces.push_back(word);
            counts.push_back(count);
        });
        ends.resize(pieces.size());
        for (size_t at = 0; at < pieces.size(); at += kBatch)
            model.ids({&pieces[at], std::min(kBatch, pieces.size() - at)}, ids, &ends[at], scratch);
    }
};

}  // namespace

void learn_from_table(WordTable& table, bool raw, const std::unordered_map<u32, u32>& symbols,
                      bool consume, const MergeRules& rules, Vocabulary& vocabulary,
                      const Pulse& pulse) {
    constexpr u32 kVanishes = kNone - 1;
    std::vector<u32> by_form, spelled;
    for (auto [form, id] : symbols) {
        check_symbol(id, vocabulary);
        if (form >= by_form.size()) by_form.resize(size_t{form} + 1, kVanishes);
        by_form[form] = id;
    }
    auto words = [&](auto emit, bool last) {
        for (size_t shard = 0; shard < WordTable::kShards; ++shard) {
            table.shard(shard).each([&](std::string_view word, u64 count) {
                spelled.resize(word.size());
                u32* to = spelled.data();
                each_form(word, raw, [&](u32 form) {
                    if (form < by_form.size() && by_form[form] != kVanishes) *to++ = by_form[form];
                });
                spelled.resize(to - spelled.data());
                emit(spelled, count);
            });
            if (last && consume) {
                bool large = table.shard(shard).memory_bytes() > 1 << 20;
                table.drop_shard(shard);
                if (large) release_memory();
            }
            pulse();
        }
    };
    learn(words, rules, vocabulary, pulse);
}

void learn_from_encoded(WordTable& table, const Model& model, size_t threads,
                        const MergeRules& rules, Vocabulary& vocabulary, const Pulse& pulse) {
    check_symbol(model.vocabulary().id_bound() - 1, vocabulary);
    std::vector<EncodedWords> shards(WordTable::kShards);
    std::vector<ModelScratch> scratches(std::clamp<size_t>(threads, 1, shards.size()));
    in_parallel(shards.size(), scratches.size(), pulse, [&](size_t shard, size_t worker) {
        shards[shard].encode(table.shard(shard), model, scratches[worker]);
        table.drop_shard(shard);
    });
    scratches.clear();
    auto words = [&](auto emit, bool last) {
        for (EncodedWords& shard : shards) {
            for (size_t word = 0, at = 0; word < shard.ends.size(); at = shard.ends[word++])
                emit({&shard.ids[at], shard.ends[word] - at}, shard.counts[word]);
            if (last) shard = {};
            pulse();
        }
    };
    learn(words, rules, vocabulary, pulse);
}

void learn_from_ids(std::span<const u32> ids, std::span<const u32> sizes,
                    std::span<const u64> counts, const MergeRules& rules, Vocabulary& vocabulary,
                    const Pulse& pulse) {
    size_t total = 0;
    for (u32 size : sizes) total += size;
    if (total != ids.size() || sizes.size() != counts.size())
        throw std::invalid_argument("the words' sizes do not match their symbols and counts");
    for (u32 id : ids) check_symbol(id, vocabulary);
    auto words = [&](auto emit, bool) {
        for (size_t word = 0, at = 0; word < sizes.size(); at += sizes[word++])
            emit(ids.subspan(at, sizes[word]), counts[word]);
    };
    learn(words, rules, vocabulary, pulse);
}

}  // namespace lodestar::train
