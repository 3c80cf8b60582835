// Text to ids, as quickly as possible.
#pragma once

#include "pipeline.hpp"
#include "pool.hpp"

namespace lodestar {

// Texts, and the ids that go before and after each.
struct Batch {
    std::span<const Source> texts;
    std::span<const u32> before, after;
    // If the texts are UTF-8 and lie end to end, all of them.
    string_view joined = {};

    Batch part(size_t begin, size_t end) const {
        return {texts.subspan(begin, end - begin), before, after};
    }
};

// Where the pre-tokenizer has safe cuts, its input is cut into chunks, each looked up as it stands;
// only a new chunk goes through the pre-tokenizer and the model. Elsewhere the pieces, or the
// fragments that the model can cut them into, are looked up in a second cache.
class Encoder {
public:
    using Lease = Pool<Workspace>::Lease;

    explicit Encoder(Pipeline pipeline);

    const Pipeline& pipeline() const { return pipeline_; }
    Lease lend() const { return workspaces_.lend(); }

    // Appends the ids of one text; of an `open` one, those that stay however it goes on.
    void encode(Source text, u64 seed, Workspace& work, Ids& out, bool open = false) const;
    // Appends the ids of each text, and notes how many it has in `counts`.
    void encode(const Batch& batch, Workspace& work, Ids& out, std::int64_t* counts) const;

private:
    Pipeline pipeline_;
    mutable Pool<Workspace> workspaces_;
};

}  // namespace lodestar
