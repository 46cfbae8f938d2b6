// A plugin with a C++ runtime of its own, and its own definition of a function that the agent hooks.
#include <cstdio>
#include <exception>
#include <iosfwd>

namespace caffe2
{
namespace serialize
{
struct IStreamAdapter {
    explicit IStreamAdapter(std::istream *);
};

IStreamAdapter::IStreamAdapter(std::istream *)
{
    throw COPY;
}
} // namespace serialize
} // namespace caffe2

extern "C" int run(const char *)
{
    try {
        caffe2::serialize::IStreamAdapter adapter(nullptr);
    } catch (int copy) {
        // Only the runtime that threw and caught can see the exception.
        std::printf("copy %d, handling %d, uncaught %d\n", copy, !!std::current_exception(),
                    std::uncaught_exceptions());
    }
    return 0;
}
