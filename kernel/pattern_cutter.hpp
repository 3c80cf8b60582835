// Safe cuts of a split pattern, read off three neighbouring characters.
#pragma once

#include <array>

#include "char_finder.hpp"
#include "code_map.hpp"
#include "cutter.hpp"

namespace lodestar {

// Characters fall into 16 classes, and each bit of a byte is a rule. There is a cut between a and
// b, with c after b, if `before[a] & after[b] & second[c]` is not zero. lodestar/native/cuts.py
// derives the rules from the pattern's automaton.
struct CutRules {
    std::array<u8, 16> before, after, second;
    u8 any_second;  // the rules that hold whatever c is, and at the end of the text
};

class PatternCutter final : public Cutter {
public:
    PatternCutter(Words classes, CutRules rules);
    size_t scan(string_view text, u32 from, u32 to, u32* out) const override;

private:
    size_t scan_portably(string_view text, u32 from, u32 to, u32* out) const;
    size_t scan_with_vectors(string_view text, u32 from, u32 to, u32* out) const;
    size_t scan_widely(string_view text, u32 from, u32 to, u32* out) const;

    CodeMap<u8> classes_;
    Plane plane_;
    std::array<u8, 128> ascii_;
    CutRules rules_;
};

}  // namespace lodestar
