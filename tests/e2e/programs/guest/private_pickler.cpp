// A plugin with a Pickler of its own, which each later copy enters from deeper in the stack.
#include <cstdio>

namespace c10
{
struct IValue {
};
} // namespace c10

namespace torch
{
namespace jit
{
struct Pickler {
    void pushIValue(const c10::IValue &);
};

void Pickler::pushIValue(const c10::IValue &)
{
    std::printf("copy %d\n", COPY);
}
} // namespace jit
} // namespace torch

extern "C" int run(const char *)
{
    [[maybe_unused]] volatile char depth[1 + 1024 * COPY] = {};
    torch::jit::Pickler().pushIValue({});
    return 0;
}
