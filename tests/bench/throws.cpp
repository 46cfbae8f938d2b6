// Prints the seconds that the cheapest throw takes: an int, caught one frame up.
#include <chrono>
#include <cstdio>

static __attribute__((noinline)) void fail()
{
    throw 1;
}

int main()
{
    const int rounds = 20000;
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < rounds; i++) {
        try {
            fail();
        } catch (int) {
        }
    }
    std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;
    std::printf("%.12f\n", spent.count() / rounds);
}
