// Single operators through pyacl::OpRunner: the transpose of (x + y) / 2.
#include <array>

#include "pyacl/op_runner.hpp"

using pyacl::check;
using pyacl::OpRunner;

using Values = std::array<float, 6>;

static pyacl::TensorRef upload(const Values &values, std::vector<int64_t> shape) {
    void *data = nullptr;
    check(aclrtMalloc(&data, sizeof values, ACL_MEM_MALLOC_HUGE_FIRST));
    check(aclrtMemcpy(data, sizeof values, &values, sizeof values, ACL_MEMCPY_HOST_TO_DEVICE));
    return {data, ACL_FLOAT, std::move(shape)};
}

int main() try {
    check(aclInit(nullptr));
    check(aclrtSetDevice(0));
    aclrtStream stream = nullptr;
    check(aclrtCreateStream(&stream));
    const auto x = upload({1, 2, 3, 4, 5, 6}, {2, 3});
    const auto y = upload({11, 22, 33, 44, 55, 66}, {2, 3});
    const auto mean = upload({}, {2, 3});
    const auto turned = upload({}, {3, 2});

    OpRunner("Add").add_input(x).add_input(y).add_output(mean).run(stream);
    OpRunner("Muls", {mean}, {mean}, {{"value", 0.5}}).run(stream);
    const std::vector<int64_t> order{1, 0}; // becomes a host constant
    OpRunner("Transpose").add_input(mean).add_input(order).add_output(turned).run(stream);
    check(aclrtSynchronizeStream(stream));

    Values found{};
    check(aclrtMemcpy(&found, sizeof found, turned.data, sizeof found, ACL_MEMCPY_DEVICE_TO_HOST));
    for (void *data : {x.data, y.data, mean.data, turned.data})
        check(aclrtFree(data));
    check(aclrtDestroyStream(stream));
    check(aclrtResetDevice(0));
    check(aclFinalize());

    const bool right = found == Values{6, 24, 12, 30, 18, 36};
    puts(right ? "test pass" : "test failed");
    return right ? 0 : 1;
} catch (const std::exception &error) {
    fprintf(stderr, "error: %s\n", error.what());
    return 1;
}
