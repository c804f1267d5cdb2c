// AddCustom in C++, with every ACL object owned by a smart pointer.
#include <array>
#include <functional>
#include <memory>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "acl/acl.h"
#include "aclnn_add_custom.h"

namespace {

constexpr std::array<int64_t, 2> shape{8, 2048};
constexpr size_t count = shape[0] * shape[1];
constexpr size_t bytes = count * sizeof(float);

template <typename T> using Owned = std::unique_ptr<T, std::function<aclError(T *)>>;

void check(aclError status) {
    if (status != ACL_SUCCESS)
        throw std::runtime_error(std::to_string(status) + ": " + aclGetRecentErrMsg());
}

Owned<void> allocate(size_t size) {
    void *address = nullptr;
    if (size > 0)
        check(aclrtMalloc(&address, size, ACL_MEM_MALLOC_HUGE_FIRST));
    return {address, aclrtFree};
}

Owned<void> create_stream() {
    aclrtStream stream = nullptr;
    check(aclrtCreateStream(&stream));
    return {stream, aclrtDestroyStream};
}

struct DeviceTensor {
    Owned<void> memory = allocate(bytes);
    Owned<aclTensor> handle{aclCreateTensor(shape.data(), shape.size(), aclDataType::ACL_FLOAT,
                                            nullptr, 0, aclFormat::ACL_FORMAT_ND, shape.data(),
                                            shape.size(), memory.get()),
                            aclDestroyTensor};
};

std::vector<float> add(const std::vector<float> &x_host, const std::vector<float> &y_host) {
    const auto stream = create_stream();
    const DeviceTensor x, y, z;
    check(aclrtMemcpy(x.memory.get(), bytes, x_host.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE));
    check(aclrtMemcpy(y.memory.get(), bytes, y_host.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE));

    uint64_t size = 0;
    aclOpExecutor *executor = nullptr;
    check(aclnnAddCustomGetWorkspaceSize(x.handle.get(), y.handle.get(), z.handle.get(), &size,
                                         &executor));
    const auto workspace = allocate(size);
    check(aclnnAddCustom(workspace.get(), size, executor, stream.get()));
    check(aclrtSynchronizeStream(stream.get()));

    std::vector<float> sums(count);
    check(aclrtMemcpy(sums.data(), bytes, z.memory.get(), bytes, ACL_MEMCPY_DEVICE_TO_HOST));
    return sums;
}

} // namespace

int main() try {
    std::mt19937 engine{std::random_device{}()};
    std::uniform_real_distribution<float> between{1, 100};
    std::vector<float> x(count), y(count), expected(count);
    for (size_t i = 0; i < count; i++) {
        x[i] = between(engine);
        y[i] = between(engine);
        expected[i] = x[i] + y[i];
    }

    check(aclInit(nullptr));
    check(aclrtSetDevice(0));
    const bool right = add(x, y) == expected;
    check(aclrtResetDevice(0));
    check(aclFinalize());

    puts(right ? "test pass" : "test failed");
    return right ? 0 : 1;
} catch (const std::exception &error) {
    fprintf(stderr, "error %s\n", error.what());
    return 1;
}
