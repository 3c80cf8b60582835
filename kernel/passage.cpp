#include "passage.hpp"

namespace lodestar {
namespace {

// The first opening has this many characters for each token wanted, and some for its unsure end.
constexpr size_t kCharactersPerToken = 5, kMargin = 64;

void copy_placed(PassageTokens& read) {
    read.has_words = read.is_placed = true;
    const size_t size = read.placed.tokens.size();
    read.ids.resize(size);
    read.words.resize(size);
    for (size_t at = 0; at < size; ++at) {
        read.ids[at] = read.placed.tokens[at].id;
        read.words[at] = read.placed.tokens[at].word;
    }
}

PassageTokens read_text(const Encoder& encoder, const Passage& passage, size_t length,
                        bool with_places, Workspace& work) {
    PassageTokens read;
    read.is_whole = length == passage.text.length;
    const Source text{passage.text.data, length, passage.text.width};
    if (with_places) {
        place_tokens(encoder.pipeline(), text, passage.seed(0), work, read.placed, !read.is_whole);
        copy_placed(read);
        return read;
    }
    Ids& ids = work.scratch.ids;
    ids.clear();
    encoder.encode(text, passage.seed(0), work, ids, !read.is_whole);
    read.ids.assign(ids.begin(), ids.end());
    return read;
}

// Reads ever longer openings, which in all come to less than twice the text.
PassageTokens read_opening(const Encoder& encoder, const Passage& passage, size_t wanted,
                           bool with_places, Workspace& work) {
    const size_t whole = passage.text.length;
    size_t length = wanted < whole ? wanted * kCharactersPerToken + kMargin : whole;
    for (; encoder.pipeline().stops_early && length < whole - whole / 4; length *= 2) {
        try {
            PassageTokens read = read_text(encoder, passage, length, with_places, work);
            if (read.ids.size() < wanted) continue;
            passage.text.check();
            return read;
        } catch (const std::invalid_argument&) {
            break;  // The whole text has a higher limit on growth, and decides.
        }
    }
    return read_text(encoder, passage, whole, with_places, work);
}

PassageTokens place_words(const Encoder& encoder, const Passage& passage, Workspace& work) {
    PassageTokens read;
    Buffer<PlacedTokens::Placed>& tokens = read.placed.tokens;
    for (size_t word = 0, done = 0; word < passage.words.size(); ++word) {
        place_tokens(encoder.pipeline(), passage.words[word], passage.seed(word), work,
                     read.placed);
        for (; done < tokens.size(); ++done) tokens[done].word = u32(word);
    }
    copy_placed(read);
    return read;
}

// Appends the number of a word's ids, and then those.
void encode_word(const Encoder& encoder, Source word, u64 seed, Workspace& work, Ids& out) {
    const size_t start = out.size();
    out.push(0);
    encoder.encode(word, seed, work, out);
    out[start] = u32(out.size() - start - 1);
}

// As `encode_word` of each word that is not empty. A word seen before meets no stage.
void look_up_words(const Encoder& encoder, const Passage& passage, Workspace& work, Ids& out) {
    Bytes& text = work.scratch.words;
    Ranges& ranges = work.scratch.word_ranges;
    text.clear();
    ranges.clear();
    for (const Source& word : passage.words) {
        if (!word.length) continue;
        const size_t begin = text.size();
        text.append(word.width ? word.read(work.scratch.text)
                               : string_view(static_cast<const char*>(word.data), word.length));
        Source{text.begin(), text.size(), 0}.check();
        ranges.push(u32(begin), u32(text.size()));
    }
    work.largest_text = std::max(work.largest_text, text.size());
    const auto compute = [&](Texts words, Ids& values, size_t* sizes) {
        for (const string_view word : words) {
            encode_word(encoder, {word.data(), word.size(), 0}, 0, work, values);
            *sizes++ = values.size();
        }
    };
    work.word_ids.encode(text.begin(), ranges.begins.begin(), ranges.ends.begin(), ranges.size(),
                         out, compute);
    work.scratch.model.pulse.add(text.size());
}

PassageTokens read_words(const Encoder& encoder, const Passage& passage, Workspace& work) {
    Ids& values = work.scratch.ids;
    values.clear();
    if (passage.seeds.empty()) look_up_words(encoder, passage, work, values);
    for (size_t word = 0; word < passage.seeds.size(); ++word)
        if (passage.words[word].length)
            encode_word(encoder, passage.words[word], passage.seeds[word], work, values);

    PassageTokens read;
    read.has_words = true;
    read.ids.reserve(values.size());
    read.words.reserve(values.size());
    const u32* value = values.begin();
    for (size_t word = 0; word < passage.words.size(); ++word) {
        for (u32 left = passage.words[word].length ? *value++ : 0; left; --left) {
            read.ids.push_back(*value++);
            read.words.push_back(u32(word));
        }
    }
    return read;
}

}  // namespace

size_t Passage::length() const {
    size_t sum = text.length;
    for (const Source& word : words) sum += word.length;
    return sum;
}

PassageTokens read_passage(const Encoder& encoder, const Passage& passage, size_t wanted,
                           bool with_places, Workspace& work) {
    if (!passage.is_split) return read_opening(encoder, passage, wanted, with_places, work);
    return with_places ? place_words(encoder, passage, work) : read_words(encoder, passage, work);
}

}  // namespace lodestar
