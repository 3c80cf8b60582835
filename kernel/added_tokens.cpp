#include "added_tokens.hpp"

namespace lodestar {

AddedPass::AddedPass(std::vector<AddedToken> tokens, Words spaces, Words word_characters,
                     bool resumes)
    : tokens_(std::move(tokens)),
      nodes_(1),
      spaces_(spaces),
      words_(word_characters),
      resumes_(resumes) {
    std::erase_if(tokens_, [](const AddedToken& token) { return token.text.empty(); });
    std::sort(tokens_.begin(), tokens_.end(), [](const AddedToken& a, const AddedToken& b) {
        return std::lexicographical_compare(a.text.rbegin(), a.text.rend(), b.text.rbegin(),
                                            b.text.rend(), [](u8 x, u8 y) { return x < y; });
    });
    bool takes_spaces = false, lies_in_spaces = false;
    for (const AddedToken& token : tokens_) {
        if (first_bytes_.find(token.text[0]) == std::string::npos) first_bytes_ += token.text[0];
        ids_.push_back(token.id);
        longest_ = std::max(longest_, token.text.size());
        takes_spaces |= token.rstrip;
        lies_in_spaces |= token.lstrip && spaces_.contains(utf8::peek(token.text.data()));
    }
    std::sort(ids_.begin(), ids_.end());
    may_fail_ = takes_spaces && lies_in_spaces;

    // Breadth first, so that a node's fallback is complete before the node needs it.
    struct Group {
        u32 node, begin, end;
    };
    std::vector<Group> level{{0, 0, u32(tokens_.size())}}, deeper;
    for (size_t depth = 0; !level.empty(); ++depth, level.swap(deeper), deeper.clear()) {
        const auto label_of = [&](u32 token) {
            return u8(tokens_[token].text.rbegin()[std::ptrdiff_t(depth)]);
        };
        for (auto [node, begin, end] : level) {
            nodes_[node].longest = nodes_[nodes_[node].fallback].longest;
            for (; begin < end && tokens_[begin].text.size() == depth; ++begin)
                nodes_[node].longest = begin;
            nodes_[node].first_child = u32(nodes_.size());
            for (u32 stop = begin; begin < end; begin = stop) {
                const u8 label = label_of(begin);
                while (stop < end && label_of(stop) == label) ++stop;
                deeper.push_back({u32(nodes_.size()), begin, stop});
                if (!node) from_root_[label] = u32(nodes_.size());
                nodes_.push_back(
                    {.fallback = node ? next(nodes_[node].fallback, label) : 0, .label = label});
                ++nodes_[node].children;
            }
        }
    }
}

const char* AddedPass::settled(TextView opening) const {
    if (tokens_.empty()) return opening.end();
    if (opening.size() <= longest_) return opening.begin();
    return spaces_.skip_back(opening.begin(), utf8::start_of(opening.end() - longest_ - 1));
}

u32 AddedPass::next(u32 node, u8 byte) const {
    for (; node; node = nodes_[node].fallback) {
        const u32 first = nodes_[node].first_child;
        for (u32 child = first; child < first + nodes_[node].children; ++child)
            if (nodes_[child].label == byte) return child;
    }
    return from_root_[byte];
}

void AddedPass::find_longest(string_view text, Buffer<u64>& out) const {
    out.clear();
    size_t earliest = 0;
    if (first_bytes_.size() <= 8) {
        earliest = text.size();
        for (const char byte : first_bytes_)
            earliest = std::min(earliest, text.substr(0, earliest).find(byte));
    }
    const auto ends_no_token = [&](size_t from) {
        u32 any = 0;
        for (size_t at = 0; at < 8; ++at) any |= from_root_[u8(text[from + at])];
        return !any;
    };
    u32 node = 0;
    for (size_t at = text.size(); at > earliest;) {
        if (!node) {
            while (at > earliest + 8 && ends_no_token(at - 8)) at -= 8;
            while (at > earliest + 1 && !from_root_[u8(text[at - 1])]) --at;
        }
        node = next(node, u8(text[--at]));
        if (nodes_[node].longest != kNone) out.push(u64{at} << 32 | nodes_[node].longest);
    }
}

}  // namespace lodestar
