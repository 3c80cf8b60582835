#include "normal_form.hpp"

namespace lodestar {
namespace {

// Hangul is arithmetic: a syllable is a leading consonant, a vowel and perhaps a trailing one.
constexpr u32 kSyllable = 0xAC00, kLeading = 0x1100, kVowel = 0x1161, kTrailing = 0x11A7;
constexpr u32 kLeadings = 19, kVowels = 21, kTrailings = 28;
constexpr u32 kSyllables = kLeadings * kVowels * kTrailings;

}  // namespace

NormalForm::NormalForm(Words combining_classes, Words decompositions, Words compositions)
    : classes_(CodeMap<u8>::of_steps(combining_classes)), unstable_(classes_) {
    for (size_t at = 0; at + 2 < compositions.size(); at += 3) {
        composites_[u64{compositions[at]} << 32 | compositions[at + 1]] = compositions[at + 2];
        unstable_.set(compositions[at + 1], 1);
    }
    const u32 syllables[] = {kSyllable, kSyllable + kSyllables};
    const u32 later_jamo[] = {kVowel, kVowel + kVowels, kTrailing + 1, kTrailing + kTrailings};
    unstable_.fill(composites_.empty() ? Words(syllables) : Words(later_jamo), 1);

    Edits edits;
    for_each_mapping(decompositions, [&](u32 code, Words parts) {
        places_.set(code, u32(parts_.size()));
        parts_.push_back(u32(parts.size()));
        parts_.insert(parts_.end(), parts.begin(), parts.end());
        edits.clear();
        decompose(code, edits);
        compose(edits);
        if (edits.size() != 1 || edits[0].code != code || unstable_[parts[0]])
            unstable_.set(code, 1);
    });
    finder_.emplace([&](u32 code) { return unstable_[code]; });
}

const char* NormalForm::find_unstable(const char* at, const char* end) const {
    while ((at = finder_->find(at, end)) < end && !unstable_[utf8::peek(at)]) ++at;
    return at;
}

size_t NormalForm::settled(string_view opening) const {
    const char* at = opening.data() + opening.size();
    do at = utf8::start_of(at - 1);
    while (at > opening.data() && unstable_[utf8::peek(at)]);
    return size_t(at - opening.data());
}

bool NormalForm::changes(TextView piece) const {
    return find_unstable(piece.begin(), piece.end()) != piece.end();
}

void NormalForm::rewrite(TextView piece, Text& out, StepScratch&) const {
    Editor editor(piece, out);
    thread_local Edits edits;
    const char *done = piece.begin(), *const end = piece.end();
    for (const char* at; (at = find_unstable(done, end)) < end; done = at) {
        if (at > done && !composites_.empty()) at = utf8::start_of(at - 1);
        editor.keep(done, at);
        edits.clear();
        do decompose(utf8::next(at), edits);
        while (at < end && unstable_[utf8::peek(at)]);
        order(edits);
        compose(edits);
        for (const Edit edit : edits) {
            char text[4];
            editor.put({text, utf8::put(edit.code, text)}, edit.takes);
        }
    }
    editor.keep(done, end);
    if (edits.capacity() > 4096) edits = Edits();
}

void NormalForm::decompose(u32 code, Edits& out) const {
    if (const u32 index = code - kSyllable; index < kSyllables) {
        out.push_back({kLeading + index / (kVowels * kTrailings), 1});
        out.push_back({kVowel + index / kTrailings % kVowels, 0});
        if (index % kTrailings) out.push_back({kTrailing + index % kTrailings, 0});
    } else if (const u32 place = places_[code]) {
        for (u32 at = 1; at <= parts_[place]; ++at) out.push_back({parts_[place + at], at == 1});
    } else {
        out.push_back({code, 1});
    }
}

// Sorts each run of marks by combining class.
void NormalForm::order(Edits& edits) const {
    const auto is_mark = [&](Edit edit) { return classes_[edit.code] != 0; };
    const auto by_class = [&](Edit a, Edit b) { return classes_[a.code] < classes_[b.code]; };
    for (auto end = edits.begin(); end != edits.end();) {
        const auto begin = std::find_if(end, edits.end(), is_mark);
        end = std::find_if_not(begin, edits.end(), is_mark);
        if (!std::is_sorted(begin, end, by_class)) std::stable_sort(begin, end, by_class);
    }
}

// Joins each character to the last starter, unless one between them blocks it.
void NormalForm::compose(Edits& edits) const {
    if (composites_.empty()) return;
    size_t size = 0, after_starter = 0;
    u8 last_class = 0;
    for (const Edit edit : edits) {
        const u8 own_class = classes_[edit.code];
        if (after_starter && (after_starter == size || last_class < own_class)) {
            Edit& starter = edits[after_starter - 1];
            if (const u32 code = composite(starter.code, edit.code); code != kNone) {
                starter = {code, starter.takes + edit.takes};
                continue;
            }
        }
        edits[size++] = edit;
        if (!own_class) after_starter = size;
        last_class = own_class;
    }
    edits.resize(size);
}

u32 NormalForm::composite(u32 first, u32 second) const {
    if (first - kLeading < kLeadings && second - kVowel < kVowels)
        return kSyllable + ((first - kLeading) * kVowels + second - kVowel) * kTrailings;
    const bool is_open = first - kSyllable < kSyllables && (first - kSyllable) % kTrailings == 0;
    if (is_open && second - kTrailing - 1 < kTrailings - 1) return first + second - kTrailing;
    const auto found = composites_.find(u64{first} << 32 | second);
    return found == composites_.end() ? kNone : found->second;
}

}  // namespace lodestar
