// The decoder's calls.
#include "decoder.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/unordered_map.h>
#include <nanobind/stl/vector.h>

#include "python.hpp"

namespace lodestar::python {
namespace {

using Replacements = std::vector<std::pair<std::string, std::string>>;

// With the string of each id that streams have given and that is whole characters, whatever they
// skip.
struct SharedDecoder : Decoder {
    using Decoder::Decoder;
    std::vector<nb::object> strings;
};

// kNone for an int that is no id.
u32 id_of(PyObject* number) {
    int overflow;
    const long long id = PyLong_AsLongLongAndOverflow(number, &overflow);
    return id < 0 || id > kNone ? kNone : u32(id);
}

// None if an id is unknown and may not be skipped, or is no plain int: the reference handles both.
nb::object decode(SharedDecoder& decoder, nb::list items, bool skip_special, bool skip_unknown) {
    constexpr size_t kAhead = 32;
    Ids ids;
    ids.resize(items.size());
    for (size_t at = 0; at < ids.size(); ++at) {
        if (at + kAhead < ids.size())
            prefetch(PyList_GET_ITEM(items.ptr(), Py_ssize_t(at + kAhead)));
        PyObject* item = PyList_GET_ITEM(items.ptr(), Py_ssize_t(at));
        if (!PyLong_Check(item)) return nb::none();
        ids[at] = id_of(item);
    }
    for (const u32 id : ids) decoder.prepare(id);  // under the GIL
    Bytes out;
    std::optional<string_view> text;
    {
        const Released unlocked(ids.size() >= 1 << 14);
        text = decoder.decode(ids, skip_special, skip_unknown, out);
    }
    if (!text) return nb::none();
    return checked(PyUnicode_DecodeUTF8(text->data(), Py_ssize_t(text->size()), "replace"));
}

// Decodes one id at a time, as the stages of lodestar/tokenizer/stream_stages.py do. It judges
// unfinished characters with Python's own decoder, as they do.
class Stream {
public:
    // `listed` makes a list of ints of whatever else `step` is given.
    Stream(std::shared_ptr<SharedDecoder> decoder, bool skip_special, nb::callable listed)
        : decoder_(std::move(decoder)),
          listed_(std::move(listed)),
          strips_left_(decoder_->options().strip_count),
          skip_special_(skip_special) {}

    nb::object step(nb::handle ids) {
        if (PyLong_Check(ids.ptr())) return step_one(id_of(ids.ptr()));
        for (nb::handle id : listed_(ids)) take(id_of(id.ptr()));
        return give(false);
    }

    nb::object flush() {
        end_byte_run();
        return give(true);
    }

    // All that differs from a new stream, for copies and pickles.
    nb::tuple state() const {
        return nb::make_tuple(nb::bytes(ready_.data(), ready_.size()),
                              nb::bytes(character_.data(), character_.size()), strips_left_,
                              is_first_, is_broken_);
    }

    void resume(nb::bytes ready, nb::bytes character, size_t strips_left, bool is_first,
                bool is_broken) {
        ready_.end_at(ready_.begin());
        ready_.append(string_view(ready.c_str(), ready.size()));
        character_.assign(character.c_str(), character.size());
        strips_left_ = std::min(strips_left, decoder_->options().strip_count);
        is_first_ = is_first;
        is_broken_ = is_broken;
    }

private:
    // Whether a token of whole characters would be given as it is.
    bool is_idle() const {
        return !is_first_ && !is_broken_ && !strips_left_ && ready_.empty() && character_.empty();
    }

    nb::object step_one(u32 id) {
        std::vector<nb::object>& strings = decoder_->strings;
        const bool was_idle = is_idle();
        if (was_idle && id < strings.size() && strings[id]) return strings[id];
        take(id);
        const nb::object given = give(false);
        if (std::string spare;
            was_idle && is_idle() && decoder_->addition(id, false, true, spare)) {
            if (id >= strings.size()) strings.resize(size_t{id} + 1);
            strings[id] = given;
        }
        return given;
    }

    void take(u32 id) {
        decoder_->prepare(id);
        std::string spare;
        const auto added = decoder_->addition(id, is_first_, skip_special_, spare);
        if (!added) return;
        is_first_ = false;
        if (added->is_byte) return take_byte(added->bytes[0]);
        end_byte_run();
        ready_.append(added->bytes);
    }

    // After a byte that cannot be UTF-8, each byte of the run becomes U+FFFD.
    void take_byte(char byte) {
        character_ += byte;
        Py_ssize_t used = 0;
        if (!is_broken_ && nb::steal(PyUnicode_DecodeUTF8Stateful(
                               character_.data(), std::ssize(character_), nullptr, &used))) {
            ready_.append(character_.data(), size_t(used));
            character_.erase(0, size_t(used));
            return;
        }
        PyErr_Clear();
        end_byte_run();
        is_broken_ = true;
    }

    void end_byte_run() {
        for (; !character_.empty(); character_.pop_back())
            ready_.append(string_view("\xEF\xBF\xBD"));
        is_broken_ = false;
    }

    nb::object give(bool is_last) {
        string_view text = view(ready_);
        const std::string& stripped = decoder_->options().stripped;
        for (; strips_left_ && text.starts_with(stripped); --strips_left_)
            text.remove_prefix(stripped.size());
        if (!text.empty()) strips_left_ = 0;
        Py_ssize_t used = std::ssize(text);
        nb::object given = checked(
            PyUnicode_DecodeUTF8Stateful(text.data(), used, "replace", is_last ? nullptr : &used));
        ready_.end_at(std::copy(text.begin() + used, text.end(), ready_.begin()));
        return given;
    }

    std::shared_ptr<SharedDecoder> decoder_;
    nb::callable listed_;
    Bytes ready_;            // between steps, the start of a character under ByteLevel
    std::string character_;  // the start of one under ByteFallback
    size_t strips_left_;
    bool skip_special_, is_first_ = true, is_broken_ = false;
};

// A stream's `step` as a plain C function, since nanobind's dispatch would cost as much as the
// step.
nb::object step_of(nb::pointer_and_handle<Stream> self) {
    static PyMethodDef method{
        "step",
        [](PyObject* stream, PyObject* ids) -> PyObject* {
            try {
                return nb::inst_ptr<Stream>(stream)->step(ids).release().ptr();
            } catch (nb::python_error& error) {
                error.restore();
                return nullptr;
            } catch (const std::bad_alloc&) {
                return PyErr_NoMemory();
            }
        },
        METH_O, "The text that one more id, or several, completes."};
    return checked(PyCFunction_New(&method, self.h.ptr()));
}

}  // namespace

void bind_decoder(nb::module_& module) {
    using namespace nb::literals;
    nb::class_<TokenRule>(module, "TokenRule")
        .def(
            "__init__",
            [](TokenRule* self, std::optional<std::string> continuation, bool always_spaced,
               Replacements replacements) {
                new (self) TokenRule{continuation, always_spaced, replacements};
            },
            "continuation"_a.none(), "always_spaced"_a, "replacements"_a);
    nb::class_<SharedDecoder>(module, "Decoder")
        .def("__init__",
             [](SharedDecoder* self, std::shared_ptr<const Vocabulary> vocabulary,
                std::unordered_map<u32, std::string> added, const std::vector<u32>& special_ids,
                const TokenRule& first, const TokenRule& later, bool byte_level, bool byte_fallback,
                std::string stripped, size_t strip_count) {
                 new (self) SharedDecoder(
                     std::move(vocabulary), std::move(added), special_ids,
                     {first, later, byte_level, byte_fallback, stripped, strip_count});
             })
        .def("decode", decode)
        .def("decode_known", [](SharedDecoder& decoder, nb::list ids, bool skip_special) {
            return decode(decoder, std::move(ids), skip_special, true);
        });
    nb::class_<Stream>(module, "Stream")
        .def(nb::init<std::shared_ptr<SharedDecoder>, bool, nb::callable>())
        .def_prop_ro("step", step_of)
        .def("flush", &Stream::flush)
        .def("state", &Stream::state)
        .def("resume", &Stream::resume);
}

}  // namespace lodestar::python
