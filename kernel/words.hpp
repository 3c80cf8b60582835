// The encoder's normalizer and pre-tokenizer, offered to the trainers.
#pragma once

#include "pipeline.hpp"
#include "pool.hpp"
#include "word_source.hpp"

namespace lodestar {

class WordCutter final : public WordSource {
public:
    WordCutter(StepList steps, bool needs_spans, bool raw_bytes)
        : steps_(std::move(steps)), needs_spans_(needs_spans), raw_bytes_(raw_bytes) {}

    bool raw_bytes() const override { return raw_bytes_; }

    void cut(std::span<const string_view> documents, const Take& take) const override {
        const auto work = workspaces_.lend();
        Chain& chain = work->scratch.cutting;
        std::vector<string_view> words;
        for (size_t index = 0; index < documents.size(); ++index) {
            // A trainer's chunks lie scattered over a large table.
            if (index + 8 < documents.size()) prefetch(documents[index + 8].data());
            const string_view document = documents[index];
            const TextView text = work->read({document.data(), document.size(), 0}, needs_spans_);
            chain.run(steps_, text, growth_limit(text.size()));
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
