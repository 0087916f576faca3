/* Rust's standard library calls ProcessPrng, which Wine 8 lacks. Without it, every Rust program exits 53 in silence. */
#include <windows.h>
#include <ntsecapi.h>

__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE buffer, SIZE_T length) {
    return RtlGenRandom(buffer, length);
}
