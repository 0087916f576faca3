/* Starts Wine's desktop, prints a line when it is there, and keeps it until Wine is stopped. */
#include <stdio.h>
#include <windows.h>

int main(void) {
    GetDesktopWindow();
    puts("ready");
    fflush(stdout);
    Sleep(INFINITE);
}
