// Many texts to one row of ids.
#pragma once

#include "encoder.hpp"

namespace lodestar {

template <class Id = u32>
struct FlatIds {
    Buffer<Id> ids;
    Buffer<std::int64_t> bounds;  // text i has ids[bounds[i]..bounds[i + 1])
};

// A job is a run of texts with about this many characters.
constexpr size_t kJobLength = 1 << 16;

FlatIds<> encode_batch(const Encoder& encoder, const Batch& batch, size_t threads);

// UTF-8 texts as one, if they lie end to end; or else nothing.
inline string_view joined(std::span<const Source> texts) {
    const char *const begin = texts.empty() ? nullptr : static_cast<const char*>(texts[0].data),
                      *end = begin;
    for (const Source& text : texts) {
        if (text.data != end) return {};
        end += text.length;
    }
    return {begin, end};
}

// Encodes on this thread the UTF-8 texts, of `length` bytes in all, that `each(add)` gives to
// `add`. It goes job by job, so that only the result is ever larger than the processor's cache.
template <class Id, class Each>
FlatIds<Id> encode_block(const Encoder& encoder, std::span<const u32> before,
                         std::span<const u32> after, size_t length, Each each) {
    const Encoder::Lease work = encoder.lend();
    FlatIds<Id> flat;
    flat.ids.room(length / 3);
    flat.bounds.push(0);
    std::vector<Source> job;
    Ids ids;
    size_t taken = 0;
    const auto finish_job = [&] {
        std::int64_t* bound = flat.bounds.room(job.size());
        encoder.encode({job, before, after, joined(job)}, *work, ids, bound);
        flat.bounds.end_at(bound + job.size());
        for (; bound != flat.bounds.end(); ++bound) *bound += bound[-1];
        flat.ids.end_at(std::transform(ids.begin(), ids.end(), flat.ids.room(ids.size()),
                                       [](u32 id) { return Id(id); }));
        job.clear(), ids.clear(), taken = 0;
    };
    each([&](string_view text) {
        job.push_back({text.data(), text.size(), 0});
        if ((taken += text.size() + 1) >= kJobLength) finish_job();
    });
    finish_job();
    return flat;
}

}  // namespace lodestar
