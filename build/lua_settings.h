/* Comes before all of Lua's files, which are compiled as one. */

#define LUA_USE_POSIX
#define LUA_USE_DLOPEN
#define LUA_COMPAT_5_3

/* What single files define to be shown more of the headers, which are now read only once. */
#define LUA_CORE
#define LUA_LIB
#define ltable_c
#define lvm_c

#include "lprefix.h"
#include "luaconf.h"

#undef LUAI_FUNC
#undef LUAI_DDEF
#define LUAI_FUNC static
#define LUAI_DDEF static

/* `"item" .. i` would go through snprintf. Lua's buffer has room for any integer. */
static int write_integer(char *text, long long number) {
  unsigned long long rest = number < 0 ? 0ULL - (unsigned long long)number : (unsigned long long)number;
  int length = number < 0 ? 2 : 1;
  for (unsigned long long higher = rest / 10; higher > 0; higher /= 10) {
    length++;
  }
  text[0] = '-';
  text[length] = '\0';
  char *digit = text + length;
  do {
    *--digit = (char)('0' + rest % 10);
    rest /= 10;
  } while (rest > 0);
  return length;
}

#undef lua_integer2str
#define lua_integer2str(text, size, number) write_integer(text, number)

#include "lparser.h"

/* See `lua_shortcuts.h`. */
static inline unsigned hash_short(const char *text, size_t length, unsigned seed);
static inline int is_same_short(const char *one, const char *other, size_t length);
static void concatenate(lua_State *L, int count);
static inline void size_new_table(lua_State *L, Table *table, unsigned items, unsigned entries);
static inline void finish_set(lua_State *L, const TValue *subject, TValue *key, TValue *value, const TValue *slot);
static void finish_function(FuncState *function);
static inline Node *own_bucket(const Table *table, const TValue *key);
static inline Node *tenants_own_bucket(const Table *table, Node *bucket);
static inline const TValue *look_up(Table *table, const TValue *key);
static inline void call_iterator(lua_State *L, StkId call, int results);
