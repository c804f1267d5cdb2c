/* A builder for one single operator, in C++17. It uses only the public C calls.
 *
 *     pyacl::OpRunner("Add").add_input(x).add_input(y).add_output(z).run(stream);
 *
 * It owns its descriptors, buffers, attributes and host constants, and may be destroyed as soon as
 * run() returns. Device memory stays the caller's. A call that is refused throws pyacl::Error. */
#ifndef PYACL_OP_RUNNER_HPP
#define PYACL_OP_RUNNER_HPP

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "acl/acl.h"
#include "acl/acl_op.h"

namespace pyacl {

class Error : public std::runtime_error {
  public:
    Error(aclError status, const std::string &message)
        : std::runtime_error(message), code(status) {}
    aclError code;
};

inline void check(aclError status) {
    if (status != ACL_SUCCESS)
        throw Error(status, aclGetRecentErrMsg());
}

/* Contiguous device memory. As it is made by default, it stands for an omitted operand. */
struct TensorRef {
    void *data = nullptr;
    aclDataType type = ACL_DT_UNDEFINED;
    std::vector<int64_t> shape;
    aclFormat format = ACL_FORMAT_ND;
};

/* An attribute's value. Its C++ type chooses the aclopSetAttr call; {} is a list of integers. */
class Attribute {
    using Integers = std::vector<int64_t>;

    template <typename T>
    using Stored = std::conditional_t<
        std::is_same_v<T, bool>, bool,
        std::conditional_t<std::is_integral_v<T>, int64_t,
                           std::conditional_t<std::is_floating_point_v<T>, float, std::string>>>;

  public:
    Attribute() : value_(Integers{}) {}
    Attribute(aclDataType type) : value_(type) {}
    Attribute(const char *text) : value_(std::string(text != nullptr ? text : "")) {}
    Attribute(std::string text) : value_(std::move(text)) {}
    template <typename T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
    Attribute(T number) : value_(static_cast<Stored<T>>(number)) {}
    template <typename T>
    Attribute(const std::vector<T> &list)
        : value_(std::vector<Stored<T>>(list.begin(), list.end())) {}
    template <typename T>
    Attribute(std::initializer_list<T> list) : Attribute(std::vector<T>(list)) {}
    Attribute(std::vector<Integers> lists) : value_(std::move(lists)) {}

    void set(aclopAttr *attr, const char *name) const {
        check(std::visit([&](const auto &value) { return set(attr, name, value); }, value_));
    }

  private:
    template <typename T> static aclError set(aclopAttr *attr, const char *name, const T &value) {
        if constexpr (std::is_same_v<T, bool>)
            return aclopSetAttrBool(attr, name, value);
        else if constexpr (std::is_same_v<T, int64_t>)
            return aclopSetAttrInt(attr, name, value);
        else if constexpr (std::is_same_v<T, float>)
            return aclopSetAttrFloat(attr, name, value);
        else if constexpr (std::is_same_v<T, aclDataType>)
            return aclopSetAttrDataType(attr, name, value);
        else if constexpr (std::is_same_v<T, std::string>)
            return aclopSetAttrString(attr, name, value.c_str());
        else
            return set_list(attr, name, static_cast<int>(value.size()), value);
    }

    template <typename T>
    static aclError set_list(aclopAttr *attr, const char *name, int count,
                             const std::vector<T> &list) {
        if constexpr (std::is_same_v<T, bool>) {
            const std::vector<uint8_t> flags(list.begin(), list.end());
            return aclopSetAttrListBool(attr, name, count, flags.data());
        } else if constexpr (std::is_same_v<T, int64_t>) {
            return aclopSetAttrListInt(attr, name, count, list.data());
        } else if constexpr (std::is_same_v<T, float>) {
            return aclopSetAttrListFloat(attr, name, count, list.data());
        } else {
            std::vector<const typename T::value_type *> rows(list.size());
            std::vector<int> lengths(list.size());
            for (size_t i = 0; i < list.size(); i++) {
                rows[i] = list[i].data();
                lengths[i] = static_cast<int>(list[i].size());
            }
            if constexpr (std::is_same_v<T, std::string>)
                return aclopSetAttrListString(attr, name, count, rows.data());
            else
                return aclopSetAttrListListInt(attr, name, count, lengths.data(), rows.data());
        }
    }

    std::variant<bool, int64_t, float, aclDataType, std::string, std::vector<bool>, Integers,
                 std::vector<float>, std::vector<std::string>, std::vector<Integers>>
        value_;
};

using Attributes = std::vector<std::pair<std::string, Attribute>>;

class OpRunner {
  public:
    explicit OpRunner(std::string type, const std::vector<TensorRef> &inputs = {},
                      const std::vector<TensorRef> &outputs = {}, const Attributes &attrs = {})
        : type_(std::move(type)), attr_(own(aclopCreateAttr())) {
        add_inputs(inputs).add_outputs(outputs).add_attrs(attrs);
    }

    OpRunner &add_input(const TensorRef &tensor) {
        inputs_.push_back(describe(tensor));
        return *this;
    }

    /* A host constant of rank 1, which is copied now. */
    template <typename T> OpRunner &add_input(const std::vector<T> &values) {
        return add_constant(values, {static_cast<int64_t>(values.size())});
    }

    /* A host constant of rank 0. */
    template <typename T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
    OpRunner &add_input(T value) {
        return add_constant(std::vector<T>{value}, {});
    }

    OpRunner &add_inputs(const std::vector<TensorRef> &tensors) {
        for (const TensorRef &tensor : tensors)
            add_input(tensor);
        return *this;
    }

    /* Names all the inputs added so far. Operators still take them by position. */
    OpRunner &add_input_names(const std::vector<std::string> &names) {
        if (names.size() != inputs_.size())
            throw Error(ACL_ERROR_INVALID_PARAM, "names has " + std::to_string(names.size()) +
                                                     " entries; give one for each of " +
                                                     std::to_string(inputs_.size()) + " inputs");
        for (size_t i = 0; i < names.size(); i++)
            aclSetTensorDescName(inputs_[i].desc.get(), names[i].c_str());
        return *this;
    }

    OpRunner &add_output(const TensorRef &tensor) {
        outputs_.push_back(describe(tensor));
        return *this;
    }

    OpRunner &add_outputs(const std::vector<TensorRef> &tensors) {
        for (const TensorRef &tensor : tensors)
            add_output(tensor);
        return *this;
    }

    OpRunner &add_attr(const std::string &name, const Attribute &value) {
        value.set(attr(), name.c_str());
        return *this;
    }

    OpRunner &add_attrs(const Attributes &attrs) {
        for (const auto &[name, value] : attrs)
            add_attr(name, value);
        return *this;
    }

    /* Queues the operator. It may be called any number of times. */
    void run(aclrtStream stream = nullptr) const {
        check(aclopExecuteV2(type_.c_str(), static_cast<int>(inputs_.size()), input_descs().data(),
                             input_buffers().data(), static_cast<int>(outputs_.size()),
                             output_descs().data(), output_buffers().data(), attr(), stream));
    }

    /* These handles stay the runner's to destroy. */
    const std::string &type() const {
        return type_;
    }
    aclopAttr *attr() const {
        return attr_.get();
    }
    std::vector<aclTensorDesc *> input_descs() const {
        return each(inputs_, &Operand::desc);
    }
    std::vector<aclDataBuffer *> input_buffers() const {
        return each(inputs_, &Operand::buffer);
    }
    std::vector<aclTensorDesc *> output_descs() const {
        return each(outputs_, &Operand::desc);
    }
    std::vector<aclDataBuffer *> output_buffers() const {
        return each(outputs_, &Operand::buffer);
    }

  private:
    struct Destroy {
        void operator()(aclTensorDesc *desc) const {
            aclDestroyTensorDesc(desc);
        }
        void operator()(aclDataBuffer *buffer) const {
            aclDestroyDataBuffer(buffer);
        }
        void operator()(aclopAttr *attr) const {
            aclopDestroyAttr(attr);
        }
    };
    template <typename T> using Owned = std::unique_ptr<T, Destroy>;

    struct Operand {
        Owned<aclTensorDesc> desc;
        Owned<aclDataBuffer> buffer;
        std::shared_ptr<void> constant;
    };

    template <typename T> static Owned<T> own(T *handle) {
        check(handle != nullptr ? ACL_SUCCESS : ACL_ERROR_INVALID_PARAM);
        return Owned<T>(handle);
    }

    template <typename T>
    static std::vector<T *> each(const std::vector<Operand> &operands, Owned<T> Operand::*member) {
        std::vector<T *> handles;
        handles.reserve(operands.size());
        for (const Operand &operand : operands)
            handles.push_back((operand.*member).get());
        return handles;
    }

    static Operand describe(const TensorRef &tensor) {
        auto desc = own(aclCreateTensorDesc(tensor.type, static_cast<int>(tensor.shape.size()),
                                            tensor.shape.data(), tensor.format));
        auto buffer = own(aclCreateDataBuffer(tensor.data, aclGetTensorDescSize(desc.get())));
        return {std::move(desc), std::move(buffer), nullptr};
    }

    template <typename T> static constexpr aclDataType type_of() {
        static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8, "a constant holds numbers");
        constexpr aclDataType integers[2][4] = {{ACL_UINT8, ACL_UINT16, ACL_UINT32, ACL_UINT64},
                                                {ACL_INT8, ACL_INT16, ACL_INT32, ACL_INT64}};
        if constexpr (std::is_same_v<T, bool>)
            return ACL_BOOL;
        else if constexpr (std::is_floating_point_v<T>)
            return std::is_same_v<T, float> ? ACL_FLOAT : ACL_DOUBLE;
        else
            return integers[std::is_signed_v<T>][__builtin_ctz(sizeof(T))];
    }

    template <typename T>
    OpRunner &add_constant(const std::vector<T> &values, std::vector<int64_t> shape) {
        const std::shared_ptr<T[]> copy(new T[values.size()]);
        std::copy(values.begin(), values.end(), copy.get());
        Operand operand = describe({copy.get(), type_of<T>(), std::move(shape)});
        operand.constant = copy;
        check(aclSetTensorPlaceMent(operand.desc.get(), ACL_MEMTYPE_HOST));
        inputs_.push_back(std::move(operand));
        return *this;
    }

    std::string type_;
    Owned<aclopAttr> attr_;
    std::vector<Operand> inputs_, outputs_;
};

} // namespace pyacl

#endif
