// These run in a folder that the test has filled.
#include <fstream>

#include "expect.hpp"

static std::string contents(const char* path) { return printed(std::ifstream(path).rdbuf()); }

CASE(host_safetensors_from_python_load) {
  const tx::Safetensors file("python.safetensors");
  EXPECT(file.names().size() == 300 && file.metadata() == tx::Metadata{{"by", "Python"}});
  EXPECT(file.get("t7").is_read_only() && holds(file.copy("t7") += 1, {8, 9}));
  EXPECT(holds(tx::load_safetensors("python.safetensors").at("t299"), {299, 300}));
  EXPECT(!tx::load_safetensors("python.safetensors", tx::Device::cpu()).at("t0").is_read_only());
  size_t count = 0;
  EXPECT(tx_safetensors_names(file.get(), nullptr, 0, &count) == TX_OK && count == 300);
  EXPECT_ERROR(TX_ERR_INVALID_ARGUMENT, "t300", file.get("t300"));
  EXPECT_ERROR(TX_ERR_IO, "missing", tx::Safetensors("missing.safetensors"));
}

CASE(host_safetensors_are_saved_for_python) {
  const tx::NamedTensors tensors{{"w", tx::arange(0, 6).reshape({2, 3}).transpose(0, 1)},
                                 {"größe", longs({5})}};
  tx::save_safetensors("cpp.safetensors", tensors, {{"by", "C++"}});
  tx::save_safetensors("sharded.safetensors.index.json", tensors, {}, 24);
  EXPECT(holds(tx::load_safetensors("sharded.safetensors.index.json").at("größe"), {5}));
}

// The program of tests/models/export_probe.py.
CASE(host_a_compiled_program_runs) {
  const tx::Program program("probe.pt2");
  EXPECT(program.input_count() == 4 && program.output_count() == 3);
  const tx::Tensor x = floats({10, 0, 0, 0, 10, 0, 0, 0}).reshape({2, 4}), counter = tx::zeros({2});
  const auto out = program.run({x, longs({0, 5}), tx::ones({4, 2}, tx::float64), counter});
  EXPECT(out.size() == 3 && holds(out[0].round(), {0, 1, 2, 5, 6, 7}) && holds(out[1], {6, 6}));
  EXPECT(holds(counter, {1, 1}));
  EXPECT_ERROR(TX_ERR_INVALID_ARGUMENT, "4", program.run({x}));
  EXPECT_ERROR(TX_ERR_IO, "missing", tx::Program("missing.pt2"));
}

// The next programs are those of tests/models/feature_models.py and script_models.py.
CASE(host_a_program_takes_and_gives_nested_values) {
  tx::Program program("archives/nested.pt2");
  program.load_state_dict({{"layer.weight", tx::ones({4, 4})}, {"layer.bias", tx::zeros({4})}});
  const tx::Tensor x = tx::ones({2, 4}), column = floats({0, 1}).reshape({2, 1});
  const tx::Tensor row = floats({1, 2, 3, 4}), two = tx::full({}, 2);
  const auto pair = tx::tuple_of(column, tx::tuple_of(row));
  const auto extra = tx::dict_of("a", two, "b", tx::dict_of(7, row));
  const auto call = [&](int scale) {
    return program(x, pair, scale, tx::keyword("extra", extra), tx::keyword("mode", "fast"),
                   tx::keyword("absent", std::nullopt));
  };
  const tx::NestedResult result = call(3);
  EXPECT(holds(result["y"], {13, 14, 15, 16, 14, 15, 16, 17}) && holds(result["more"][0], {120}));
  EXPECT(result.size() == 4 && result.key(1).to<std::string>() == "none");
  EXPECT(result["none"].kind() == TX_KIND_NONE && result["rows"].to<int64_t>() == 2);
  EXPECT(result["more"][1][3].to<std::string>() == "fast");
  EXPECT_ERROR(TX_ERR_DTYPE, "is a string, not a number", result["more"][1].to<Floats>());
  EXPECT_ERROR(TX_ERR_INDEX, "no key \"z\"", result["z"]);
  EXPECT_ERROR(TX_ERR_INDEX, "no item 2; it has 2", result["more"][2]);
  EXPECT_ERROR(TX_ERR_INVALID_ARGUMENT, "`scale` must be 3", call(4));
  EXPECT_ERROR(TX_ERR_DTYPE, "is a dict, not a tensor", result.to<tx::Tensor>());
  EXPECT(tx_value_find(&result.get(), "y") == &result["y"].get());
  int32_t kind = 0;
  EXPECT(tx_program_kind(program.get(), &kind) == TX_OK && kind == TX_PROGRAM_EXPORTED);
  EXPECT(program.kind() == TX_PROGRAM_EXPORTED && program.outputs().size() == 8);
  EXPECT(program.inputs()[1]["name"].to<std::string>() == "pair.0");
  EXPECT(program.inputs()[0]["max"].to<Longs>() == Longs{100, 4});
}

CASE(host_a_tuple_in_a_result_converts_as_a_list) {
  const tx::Tensor x = floats({0, 1, 2, 3, 4, 5, 6, 7}).reshape({2, 4});
  const tx::NestedResult result = tx::Program("archives/pieces.pt2")(x);
  EXPECT(result.kind() == TX_KIND_TUPLE && result[3].kind() == TX_KIND_TUPLE);
  const auto columns = result[3].to<std::vector<tx::Tensor>>();
  EXPECT(columns.size() == 4 && holds(columns[0], {0, 4}) && holds(columns[3], {3, 7}));
  EXPECT_ERROR(TX_ERR_DTYPE, "is a tuple, not a tensor", result.to<std::vector<tx::Tensor>>());
}

CASE(host_a_program_is_differentiated_and_saved) {
  tx::Program program("archives/tied.pt2");
  program.load_state_dict({{"embed.weight", tx::zeros({7, 4})}, {"head.bias", tx::ones({7})}});
  program.set_requires_grad(true);
  EXPECT(!program.run({longs({1})})[0].requires_grad());
  program.forward({longs({1, 2, 3})})[0].sum().backward();
  EXPECT(holds(program.parameters().at("head.bias").grad().value(), Floats(7, 3)));
  EXPECT(program.parameters().size() == 2 && program.state_dict().size() == 3);
  EXPECT(program.buffers().empty());
  program.save("saved.pt2");
  const tx::Program saved = tx::Program::from_bytes(contents("saved.pt2"));
  EXPECT(holds(saved(longs({5})), Floats(7, 1)));
  EXPECT_ERROR(TX_ERR_INDEX, "node `embedding`", saved(longs({7})));
}

CASE(host_a_torchscript_module_runs_its_methods) {
  tx::Program program("scripts/scripted.pt");
  EXPECT(program.kind() == TX_PROGRAM_TORCHSCRIPT && program.method_names().size() == 4);
  const auto result = program.method("flat")(tx::tuple_of(floats({1}), floats({2})), 3);
  EXPECT(holds(result[0]["sum"], {6}) && result[2].to<int64_t>() == 6);
  program.set_training(true);
  program(tx::ones({2, 4}));
  EXPECT(holds(program.buffers().at("norm.num_batches_tracked"), {1}));
}

CASE(host_weights_load_from_a_path_or_bytes) {
  const tx::Tensor grid = tx::load_weights("numpy.npz").at("grid");
  EXPECT(grid.is_read_only() && holds(grid, {0, 3, 1, 4, 2, 5}));
  const auto copies = tx::weights_from_bytes(contents("python.safetensors"), tx::Device::cpu());
  EXPECT(copies.size() == 300 && !copies.at("t7").is_read_only() && holds(copies.at("t7"), {7, 8}));
  EXPECT_ERROR(TX_ERR_FORMAT, "load it as a program", tx::load_weights("archives/tied.pt2"));
}
