// The everyday calls: an input goes in, and comes back truncated, framed and padded.
#pragma once

#include "finishing.hpp"
#include "values.hpp"

namespace lodestar::python {

// A `Frame` of lodestar/reference/frames.py.
struct Frame {
    explicit Frame(nb::handle frame);

    nb::object source;
    nb::list tokens;
    std::vector<FrameItem> items;
};

// A text or a pair, which an encoding shares with its windows. Under the GIL, `tokens` may be
// replaced by ones that hold more; so whoever reads them holds a copy of the pointer.
struct Input {
    using Tokens = ByText<std::shared_ptr<const PassageTokens>>;

    size_t count = 0;
    ByText<nb::object> owners;  // keep the passages' characters alive
    ByText<Passage> passages;
    Tokens tokens;

    size_t length() const { return passages[0].length() + passages[1].length(); }
};

// The strings of an encoder's tokens, each made once.
class TokenStrings {
public:
    explicit TokenStrings(std::shared_ptr<const Encoder> encoder) : encoder_(std::move(encoder)) {}

    // Null for an id whose string depends on the text that it came from.
    PyObject* of(u32 id);

private:
    std::shared_ptr<const Encoder> encoder_;
    std::vector<nb::object> made_;
};

// lodestar/native/finishing.py fills it in, and says what the parts are.
struct Finisher {
    // How much of its last encodings a program has read. It is likely to read as much of the next.
    enum class Demand { Ids, Fields, Places };

    std::shared_ptr<const Encoder> encoder;
    std::shared_ptr<TokenStrings> strings;
    nb::object plan, kind, draw, timed, cores, pad_token;
    std::vector<nb::object> slots;
    std::optional<ByText<std::vector<u32>>> ends;
    ByText<size_t> added;
    std::optional<Truncation> truncation;
    std::optional<Padding> padding;
    Trimming trimming;
    ByText<std::shared_ptr<const Frame>> frames;
    Demand demand = Demand::Ids;

    // Sets the inputs' `tokens`: all of them, or as many as truncation can keep.
    void read(std::span<const std::shared_ptr<Input>> inputs, bool whole, Demand needed,
              bool guesses_places = false) const;
};

// An `encoding.Fields` of lodestar/tokenizer.
struct Fields {
    nb::object owner;  // the finisher
    Finisher* finisher;
    std::shared_ptr<Input> input;
    std::shared_ptr<const Frame> frame;
    std::vector<Run> runs;
    size_t target = 0;

    Layout layout(const Input::Tokens& tokens) const;
    size_t size() const { return layout(input->tokens).size(); }
    nb::object ids() const;
    nb::object column(Column column) const;
    void write(Column column, Buffer<std::int64_t>& out) const;
    nb::object ranges() const;
    nb::list windows() const;

private:
    Input::Tokens tokens_for(Column column) const;
    bool lacks(Column column) const;
    Buffer<Span> offsets() const;
    nb::object strings() const;
};

Column column_named(string_view name);
// The lengths of an input's texts, each read to its end.
std::vector<size_t> whole_lengths(const Finisher& finisher, const std::shared_ptr<Input>& input);
void bind_fields(nb::module_& module);

}  // namespace lodestar::python
