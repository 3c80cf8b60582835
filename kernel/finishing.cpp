#include "finishing.hpp"

#include <numeric>

namespace lodestar {
namespace {

template <class T>
void repeat(T value, size_t count, Buffer<T>& out) {
    out.end_at(std::fill_n(out.room(count), count, value));
}

u32 value_of(const FrameItem& item, Column column, bool is_attended) {
    switch (column) {
        case Column::Ids: return item.id;
        case Column::TypeIds: return item.type_id;
        case Column::SpecialTokensMask: return item.special;
        case Column::AttentionMask: return is_attended;
        default: return kNone;
    }
}

}  // namespace

size_t Truncation::enough(size_t added) const {
    return cuts_left || (max_length < added && !is_version_2) ? kAllTokens : max_length + 1;
}

bool Truncation::compares_lengths(size_t added) const {
    return strategy == Strategy::LongestFirst && max_length > added && (max_length - added) % 2;
}

std::optional<ByText<Run>> Truncation::kept(size_t added, std::span<const size_t> lengths) const {
    const size_t total = std::reduce(lengths.begin(), lengths.end());
    ByText<Run> runs{};
    if (total + added <= max_length || (max_length < added && !is_version_2)) {
        for (size_t text = 0; text < lengths.size(); ++text) runs[text] = {0, lengths[text]};
        return runs;
    }
    if (max_length <= added) return runs;
    const auto shares = share(max_length - added, lengths);
    if (!shares) return std::nullopt;
    for (size_t text = 0; text < lengths.size(); ++text) {
        const size_t keep = (*shares)[text], length = lengths[text];
        if (keep && keep < length && keep <= stride && !is_version_2) return std::nullopt;
        runs[text] = cuts_left && keep ? Run{length - keep, length} : Run{0, keep};
    }
    return runs;
}

std::optional<ByText<size_t>> Truncation::share(size_t budget,
                                                std::span<const size_t> lengths) const {
    if (lengths.size() == 1) {
        if (strategy == Strategy::OnlySecond) return std::nullopt;
        return ByText<size_t>{budget, 0};
    }
    const size_t first = lengths[0], second = lengths[1];
    const bool is_even_handed = strategy == Strategy::LongestFirst;
    const bool cuts_first = is_even_handed ? first > second : strategy == Strategy::OnlyFirst;
    size_t other = cuts_first ? second : first;
    if (is_even_handed) other = std::min(other, budget / 2);
    if (other >= budget) return std::nullopt;
    return cuts_first ? ByText<size_t>{budget - other, other}
                      : ByText<size_t>{other, budget - other};
}

size_t Layout::unpadded_size() const {
    size_t size = frame.size() - runs.size();
    for (const auto& [start, stop] : runs) size += stop - start;
    return size;
}

void Layout::write(Column column, Ids& out) const {
    const auto write_run = [&](const FrameItem& item, const PassageTokens& text, Run run) {
        const size_t size = run.second - run.first;
        if (column != Column::Ids && column != Column::WordIds)
            return repeat(value_of(item, column, true), size, out);
        out.append(
            std::span(column == Column::Ids ? text.ids : text.words).subspan(run.first, size));
    };
    walk([&](size_t at) { out.push(value_of(frame[at], column, true)); }, write_run,
         [&](size_t count) {
             repeat(value_of({kNone, padding->id, padding->type_id, 1}, column, false), count, out);
         });
}

void Layout::write_offsets(const Trimming& trimming, const Vocabulary& vocabulary,
                           Buffer<Span>& out) const {
    const auto write_run = [&](const FrameItem& item, const PassageTokens& text, Run run) {
        const auto tokens =
            std::span(text.placed.tokens).subspan(run.first, run.second - run.first);
        Span* const spans = out.room(tokens.size());
        for (size_t at = 0; at < tokens.size(); ++at) spans[at] = tokens[at].span;
        size_t sparing = trimming.steps.size() - item.trimmings;
        for (const Trim& trim : trimming.steps) {
            for (size_t at = 0; at < tokens.size(); ++at)
                spans[at] = trim.of(spans[at], text.placed.string_of(tokens[at], vocabulary),
                                    !at && sparing, *trimming.spaces);
            if (sparing && trim.add_prefix_space) --sparing;
        }
        out.end_at(spans + tokens.size());
    };
    walk([&](size_t) { out.push({0, 0}); }, write_run,
         [&](size_t count) { repeat(Span{0, 0}, count, out); });
}

}  // namespace lodestar
