// NFD, NFKD, NFC and NFKC.
#pragma once

#include <optional>
#include <unordered_map>

#include "char_finder.hpp"
#include "code_map.hpp"
#include "step.hpp"

namespace lodestar {

// Most characters are stable: the form leaves them alone and nothing before them can reach across.
// Only the stretches around the others are decomposed, ordered and composed.
class NormalForm final : public Rewriter {
public:
    // `compositions` is empty for the decomposed forms.
    NormalForm(Words combining_classes, Words decompositions, Words compositions);

    size_t settled(string_view opening) const override;
    bool changes(TextView piece) const override;
    void rewrite(TextView piece, Text& out, StepScratch& scratch) const override;

private:
    // An output character, and how many input characters it takes the place of.
    struct Edit {
        u32 code, takes;
    };
    using Edits = std::vector<Edit>;

    const char* find_unstable(const char* at, const char* end) const;
    void decompose(u32 code, Edits& out) const;
    void order(Edits& edits) const;
    void compose(Edits& edits) const;
    u32 composite(u32 first, u32 second) const;

    CodeMap<u8> classes_, unstable_;
    CodeMap<u32> places_;  // where a character's decomposition is in `parts_`: its length, then it
    std::vector<u32> parts_{0};
    std::unordered_map<u64, u32> composites_;
    std::optional<CharFinder> finder_;  // of the unstable
};

}  // namespace lodestar
