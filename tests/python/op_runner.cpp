// Checks pyacl::OpRunner. Run by test_op_runner.py.
#include "pyacl/op_runner.hpp"

#include <cstdlib>

using pyacl::check;
using pyacl::OpRunner;

#define EXPECT(condition)                                       \
    if (!(condition)) {                                         \
        fprintf(stderr, "line %d: %s\n", __LINE__, #condition); \
        exit(1);                                                \
    }

template <typename Call> static bool refused(Call call, const std::string &text) {
    try {
        call();
    } catch (const pyacl::Error &error) {
        return error.code != 0 && std::string(error.what()).find(text) != std::string::npos;
    }
    return false;
}

static bool holds(const pyacl::TensorRef &tensor, const std::vector<float> &expected) {
    std::vector<float> found(4);
    check(aclrtSynchronizeStream(nullptr));
    check(aclrtMemcpy(found.data(), 16, tensor.data, 16, ACL_MEMCPY_DEVICE_TO_HOST));
    return found == expected;
}

int main() {
    check(aclInit(nullptr));
    check(aclrtSetDevice(0));
    void *memory = nullptr;
    check(aclrtMalloc(&memory, 16, ACL_MEM_MALLOC_HUGE_FIRST));
    const pyacl::TensorRef flat{memory, ACL_FLOAT, {4}}, square{memory, ACL_FLOAT, {2, 2}};

    OpRunner("Add")
        .add_input(std::vector<float>{1, 2, 3, 4})
        .add_input(0.5F)
        .add_output(flat)
        .run();
    EXPECT(holds(flat, {1.5, 2.5, 3.5, 4.5}));
    OpRunner("TransposeD", {square}, {square}, {{"perm", {1, 0}}}).run();
    EXPECT(holds(flat, {1.5, 3.5, 2.5, 4.5}));

    aclTensorDesc *desc = nullptr;
    {
        OpRunner first("Muls", {flat}, {flat}, {{"value", 2.0}});
        OpRunner runner = std::move(first);
        runner.add_input_names({"x"}).add_attrs(
            {{"bool", true},
             {"int", 1},
             {"text", "NCHW"},
             {"type", ACL_FLOAT16},
             {"none", {}},
             {"bools", {true, false}},
             {"floats", {0.5, 1.5}},
             {"texts", {"a", "b"}},
             {"rows", std::vector<std::vector<int64_t>>{{1}, {}}}});
        runner.run();
        runner.run();
        desc = runner.input_descs().at(0);
        EXPECT(std::string(aclGetTensorDescName(desc)) == "x");
        EXPECT(aclGetDataBufferAddr(runner.output_buffers().at(0)) == memory);
        EXPECT(refused([&] { runner.add_input_names({}); }, "names has 0"));
    }
    EXPECT(aclGetTensorDescSize(desc) == 0);
    EXPECT(holds(flat, {6, 14, 10, 18}));

    EXPECT(refused([&] { OpRunner("Nonesuch", {flat}, {flat}).run(); }, "Nonesuch"));
    EXPECT(refused([&] { OpRunner("Muls", {flat}, {flat}).run(); }, "value"));
    const pyacl::TensorRef too_long{memory, ACL_FLOAT, {5}};
    EXPECT(refused([&] { OpRunner("Neg", {too_long}, {too_long}).run(); }, "16 bytes"));
    check(aclFinalize());
}
