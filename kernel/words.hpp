// The encoder's normalizer and pre-tokenizer, offered to the trainers.
#pragma once

#include "parallel.hpp"
#include "pipeline.hpp"
#include "source.hpp"
#include "word_source.hpp"

namespace lodestar {

class WordCutter final : public WordSource {
public:
    WordCutter(StepList steps, bool needs_spans, bool raw_bytes)
        : steps_(std::move(steps)), needs_spans_(needs_spans), raw_bytes_(raw_bytes) {}

    bool raw_bytes() const override { return raw_bytes_; }

    void cut(std::span<const string_view> documents, const Take& take) const override {
        const auto work = workspaces_.lend();
        Workspace::Scratch& scratch = work->scratch;
        std::vector<string_view> words;
        for (const string_view document : documents) {
            if (document.size() > Source::kMostBytes)
                throw std::invalid_argument("one document may have at most 2 GiB; divide it");
            work->largest_text = std::max(work->largest_text, document.size());
            scratch.text.clear();
            scratch.text.append(document);
            Chain& chain = scratch.cutting;
            chain.run(steps_, work->read(view(scratch.text), needs_spans_),
                      growth_limit(document.size()));
            for (size_t done = 0; done < chain.size(); done += words.size()) {
                words.resize(std::min<size_t>(chain.size() - done, 1024));
                for (size_t at = 0; at < words.size(); ++at)
                    words[at] = chain.piece(done + at).bytes;
                take(words);
            }
        }
    }

private:
    StepList steps_;
    bool needs_spans_, raw_bytes_;
    mutable Pool<Workspace> workspaces_;
};

}  // namespace lodestar
