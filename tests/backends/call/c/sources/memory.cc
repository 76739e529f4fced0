#include <cstring>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "cases.h"

static volatile long sink;
static std::vector<char> made_at_load(11);

template <int N> char *kept() { static char bytes[N]; return bytes; }
struct alignas(64) Line { char bytes[64]; };
struct UsesStack { ~UsesStack() { char wide[3000]; for (char &each : wide) each = 1; KEEP(wide); } };

template <class Leave> void dive(int depth, Leave leave)
{
    char a[5], b[70];
    KEEP(a); KEEP(b);
    depth ? dive(depth - 1, leave) : leave();
}

void f(const char *src, char *dst, int which, int by)
{
    char nine[9];
    std::memcpy(dst, src, 32);
    switch (which) {
    default:
    CASE(new_after) { int *p = new int; p[by] = 1; KEEP(p); delete p; }
    CASE(new_array_after) { char *p = new char[7]; p[6 + by] = 1; KEEP(p); delete[] p; }
    CASE(aligned_new_after) { Line *p = new Line(); sink = ((char *)p)[63 + by]; delete p; }
    CASE(after_delete) { int *p = new int(); if (by) delete p; sink = *p; if (!by) delete p; }
    CASE(vector_after) { std::vector<short> v(5); v[4 + by] = 1; }
    CASE(vector_capacity) { std::vector<char> v; v.reserve(9); v.resize(3); v.push_back(1); sink = v[3 + by]; }
    CASE(global_vector) made_at_load[10 + by] = 1;
    CASE(template_static) kept<17>()[16 + by] = 1;
    CASE(after_throw) try { UsesStack later; dive(9, [] { throw 1; }); } catch (int) { UsesStack(); } nine[8 + by] = 1;
    CASE(library_throws) try { UsesStack later; dive(9, [] { std::string().reserve(-1); }); } catch (...) { UsesStack(); }
    CASE(bad_alloc) try { KEEP(new char[1l << 60]); std::abort(); } catch (const std::bad_alloc &) {}
    CASE(uncaught) if (by) throw 1;
    CASE(string) { std::string text(40, 'x'); text += std::to_string(which) + text; text.reserve(500); sink = text[70]; }
    CASE(map) { static std::map<int, std::string> all; all[all.size() % 3].append(30, 'x'); all.erase(1); }
    CASE(thread) std::thread([&] { thread_local std::vector<int> own(3); nine[8 + by] = own[2]; }).join();
    }
    KEEP(nine);
}
