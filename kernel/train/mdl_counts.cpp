#include "train/mdl_counts.hpp"

namespace lodestar::train {
namespace {

// The item of this document, which lies at `from` or later. The search gallops, so a walk
// through a long list costs little more than the number of stops.
template <class Item>
u32 seek(const std::vector<Item>& items, size_t from, u32 document) {
    size_t step = 1;
    for (; from + step < items.size() && items[from + step].document <= document; step *= 2)
        from += step;
    while (step /= 2)
        if (from + step < items.size() && items[from + step].document <= document) from += step;
    return u32(from);
}

}  // namespace

void Tally::add(u32 document) {
    if (shares.empty() || shares.back().document != document) shares.push_back({document, 0, 0, 0});
    ++shares.back().count;
    ++total;
}

void Tally::remove(u32 document) {
    if (shares[cursor].document > document) cursor = 0;
    cursor = seek(shares, cursor, document);
    --shares[cursor].count;
    --total;
}

void DocumentCounts::add(u32 document, const u32* symbols, u32 count) {
    lengths_.resize(size_t{document} + 1);
    lengths_[document] += count;
    tokens_ += count;
    for (u32 at = 0; at < count; ++at) {
        Column& column = columns_[symbols[at]];
        if (column.cells.empty() || column.cells.back().document != document)
            column.cells.push_back({document, 0});
        ++column.cells.back().count;
        ++column.uses;
    }
}

void DocumentCounts::settle() {
    for (u32 document = 0; document < lengths_.size(); ++document) {
        if (lengths_[document] >= kShort)
            long_documents_.push_back(document);
        else
            count_short(lengths_[document]);
    }
}

void DocumentCounts::count_short(u32 length) {
    if (length >= short_by_length_.size()) short_by_length_.resize(length + 1);
    ++short_by_length_[length];
}

size_t DocumentCounts::cells() const {
    size_t count = 0;
    for (const Column& column : columns_) count += column.cells.size();
    return count;
}

// What the documents pay for their counts and order, were there this many types.
Nats DocumentCounts::framing(u64 types) const {
    Nats sum = 0;
    for (u32 length = 1; length < short_by_length_.size(); ++length)
        if (const u32 count = short_by_length_[length])
            sum += count * log_.falling(length + types - 1, length);
    for (const u32 document : long_documents_)
        if (const u32 length = lengths_[document]; length >= kShort)
            sum += log_.falling(length + types - 1, length);
    return sum;
}

Nats DocumentCounts::cost() const {
    Nats sum = framing(in_use_);
    for (const Column& column : columns_)
        for (const Cell& cell : column.cells) sum -= log_(cell.count);
    return sum;
}

void DocumentCounts::find_cells(Tally& tally) const {
    const Column &left = columns_[tally.left], &right = columns_[tally.right];
    if (tally.layout == left.layout + right.layout) return;
    tally.layout = left.layout + right.layout;
    std::erase_if(tally.shares, [](const Tally::Share& share) { return !share.count; });
    tally.cursor = 0;
    u32 left_cell = 0, right_cell = 0;
    for (Tally::Share& share : tally.shares) {
        share.left_cell = left_cell = seek(left.cells, left_cell, share.document);
        share.right_cell = right_cell = seek(right.cells, right_cell, share.document);
    }
}

u32 DocumentCounts::used_up(const Tally& tally) const {
    if (tally.left == tally.right) return uses(tally.left) == 2 * tally.total;
    return u32(uses(tally.left) == tally.total) + u32(uses(tally.right) == tally.total);
}

Nats DocumentCounts::change(Tally& tally) {
    find_cells(tally);
    const u32 gone = used_up(tally);
    const u64 types = in_use_ + 1 - gone;
    if (!reframing_[gone]) reframing_[gone] = framing(types) - framing(in_use_);
    Nats sum = *reframing_[gone];
    const Cell* left = columns_[tally.left].cells.data();
    const Cell* right = columns_[tally.right].cells.data();
    for (const auto& [document, count, left_cell, right_cell] : tally.shares) {
        const u32 lefts = left[left_cell].count;
        const u32 rights = left == right ? lefts - count : right[right_cell].count;
        sum += log_.falling(lefts, count) + log_.falling(rights, count) - log_(count) -
               log_.falling(lengths_[document] + types - 1, count);
    }
    return sum;
}

void DocumentCounts::merge(Tally& tally) {
    find_cells(tally);
    in_use_ = in_use_ + 1 - used_up(tally);
    tokens_ -= tally.total;
    reframing_ = {};
    Column product{.cells = {}, .uses = tally.total};
    product.cells.reserve(tally.shares.size());
    for (const auto& [document, count, left_cell, right_cell] : tally.shares) {
        if (!count) continue;
        take(columns_[tally.left], left_cell, count);
        take(columns_[tally.right], right_cell, count);
        product.cells.push_back({document, count});
        shorten(document, count);
    }
    compact(columns_[tally.left]);
    compact(columns_[tally.right]);
    columns_.push_back(std::move(product));
}

void DocumentCounts::shorten(u32 document, u32 by) {
    u32& length = lengths_[document];
    if (length < kShort) --short_by_length_[length];
    length -= by;
    if (length < kShort) count_short(length);
}

void DocumentCounts::take(Column& column, u32 cell, u32 count) {
    column.uses -= count;
    column.zeros += (column.cells[cell].count -= count) == 0;
}

void DocumentCounts::compact(Column& column) {
    if (column.zeros <= column.cells.size() / 2) return;
    std::erase_if(column.cells, [](const Cell& cell) { return !cell.count; });
    column.cells.shrink_to_fit();
    column.zeros = 0;
    ++column.layout;
}

}  // namespace lodestar::train
