/* Comes before all of Lua's files, which are compiled as one unit in the order of their names.
   A patch may therefore use the static functions and the headers of any earlier file. */

#define LUA_USE_POSIX
#define LUA_COMPAT_5_3

/* Single files define these to see more of the headers, which are now read only once. */
#define LUA_CORE
#define LUA_LIB
#define ltable_c
#define lvm_c

#include "lprefix.h"
#include "luaconf.h"

/* Internal functions become static, so that the compiler can inline them. */
#undef LUAI_FUNC
#undef LUAI_DDEF
#define LUAI_FUNC static
#define LUAI_DDEF static

/* <string.h> hides this under the feature macros that Lua sets. */
void *memmem(const void *text, size_t text_length, const void *part, size_t part_length);
