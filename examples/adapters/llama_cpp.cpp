// llama.cpp's tokenizer, for `lodestar verify --against`. It reads only a GGUF's vocabulary.
// With llama.cpp and nlohmann_json installed under PREFIX (conda-forge has both):
//
//   c++ -std=c++17 examples/adapters/llama_cpp.cpp -o llama-adapter
//       -I PREFIX/include -L PREFIX/lib -Wl,-rpath,PREFIX/lib -lllama
//   lodestar verify FOLDER --against "./llama-adapter MODEL.gguf"
#include <llama.h>

#include <iostream>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

static std::vector<llama_token> encode(const llama_vocab* vocab, const std::string& text,
                                       bool add_special) {
    // Given no room, it returns minus the number of tokens.
    std::vector<llama_token> ids(
        -llama_tokenize(vocab, text.data(), text.size(), nullptr, 0, add_special, true));
    llama_tokenize(vocab, text.data(), text.size(), ids.data(), ids.size(), add_special, true);
    return ids;
}

int main(int argc, char** argv) {
    llama_model_params params = llama_model_default_params();
    params.vocab_only = true;
    llama_model* model = argc == 2 ? llama_model_load_from_file(argv[1], params) : nullptr;
    if (!model) {
        std::cerr << "usage: " << argv[0] << " MODEL.gguf\n";
        return 2;
    }
    for (std::string line; std::getline(std::cin, line);) {
        const auto request = nlohmann::json::parse(line);
        nlohmann::json answer;
        try {
            answer["ids"] = encode(llama_model_get_vocab(model), request["text"],
                                   request["add_special_tokens"]);
        } catch (const std::exception& error) {
            answer = {{"error", error.what()}};
        }
        std::cout << answer << '\n';
    }
    llama_model_free(model);
}
