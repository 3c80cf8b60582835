// Text to ids, as quickly as possible.
#pragma once

#include "pipeline.hpp"
#include "pool.hpp"

namespace lodestar {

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

private:
    void encode_segment(TextView segment, size_t limit, bool open, Workspace& work, Ids& out) const;
    void encode_chunks(string_view text, Workspace& work, Ids& out) const;
    void encode_new_chunks(Texts chunks, Workspace& work, Ids& out, size_t* sizes) const;
    void encode_pieces(const Chain& pieces, Workspace& work, Ids& out) const;
    void encode_fragments(string_view piece, Workspace& work, Ids& out) const;
    void look_up(const char* text, const u32* begins, const u32* ends, size_t count,
                 Workspace& work, Ids& out) const;

    using Encode = void (Encoder::*)(string_view, Workspace&, Ids&) const;
    void share(const Cutter& cutter, Encode encode, string_view text, Workspace& work,
               Ids& out) const;

    Pipeline pipeline_;
    mutable Pool<Workspace> workspaces_;
};

}  // namespace lodestar
