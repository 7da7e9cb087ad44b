/* Quicker ways through Lua's commonest operations. `lua.rs` sends Lua's own calls here, and each
   gives what Lua would have. They come last in the unit, so they can use its static functions. */

#include <stdint.h>

static inline uint64_t word_at(const char *bytes) {
  uint64_t word;
  memcpy(&word, bytes, sizeof word);
  return word;
}

static inline uint64_t half_word_at(const char *bytes) {
  uint32_t half;
  memcpy(&half, bytes, sizeof half);
  return half;
}

/* Every byte of a text under eight bytes long, without a loop. */
static inline uint64_t tiny_word(const char *text, size_t length) {
  if (length >= 4) {
    return half_word_at(text) | half_word_at(text + length - 4) << 32;
  }
  if (length == 0) {
    return 0;
  }
  return cast_byte(text[0]) | cast_byte(text[length / 2]) << 8 | cast_byte(text[length - 1]) << 16;
}

static inline uint64_t stir(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
  return hash ^ hash >> 32;
}

/* Lua hashes a byte at a time. */
static unsigned hash_short(const char *text, size_t length, unsigned seed) {
  uint64_t hash = stir(seed, (uint64_t)length << 32);
  if (length < 8) {
    return (unsigned)stir(stir(hash, tiny_word(text, length)), 0);
  }
  for (size_t at = 0; at + 8 < length; at += 8) {
    hash = stir(hash, word_at(text + at));
  }
  return (unsigned)stir(stir(hash, word_at(text + length - 8)), 0);
}

static int is_same_short(const char *one, const char *other, size_t length) {
  if (length < 8) {
    return tiny_word(one, length) == tiny_word(other, length);
  }
  for (size_t at = 0; at + 8 < length; at += 8) {
    if (word_at(one + at) != word_at(other + at)) {
      return 0;
    }
  }
  return word_at(one + length - 8) == word_at(other + length - 8);
}

/* Lua makes a string of each number before it joins them. */
static void concatenate(lua_State *L, int count) {
  char text[LUAI_MAXSHORTLEN + MAXNUMBER2STR];
  size_t length = 0;
  StkId first = L->top.p - count;
  for (StkId next = first; next < L->top.p; next++) {
    const TValue *piece = s2v(next);
    if (ttisinteger(piece)) {
      length += write_integer(text + length, ivalue(piece));
    } else if (ttisshrstring(piece)) {
      memcpy(text + length, getshrstr(tsvalue(piece)), tsvalue(piece)->shrlen);
      length += tsvalue(piece)->shrlen;
    } else {
      length = sizeof text;
    }
    if (length > LUAI_MAXSHORTLEN) {
      luaV_concat(L, count);
      return;
    }
  }
  setsvalue2s(L, first, internshrstr(L, text, length));
  L->top.p = first + 1;
}

/* A new table has nothing to move. */
static void size_new_table(lua_State *L, Table *table, unsigned items, unsigned entries) {
  if (items == 0) {
    setnodevector(L, table, entries);
  } else {
    luaH_resize(L, table, items, entries);
  }
}

/* Most keys are names, for which these three need no jump by the key's type. */
static Node *own_bucket(const Table *table, const TValue *key) {
  return ttisshrstring(key) ? hashstr(table, tsvalue(key)) : mainpositionTV(table, key);
}

static Node *tenants_own_bucket(const Table *table, Node *bucket) {
  return keyisshrstr(bucket) ? hashstr(table, keystrval(bucket)) : mainpositionfromnode(table, bucket);
}

static const TValue *look_up(Table *table, const TValue *key) {
  return ttisshrstring(key) ? luaH_getshortstr(table, tsvalue(key)) : luaH_get(table, key);
}

/* A name that a plain table lacks, and whose own bucket is free. A black table needs a barrier. */
static void finish_set(lua_State *L, const TValue *subject, TValue *key, TValue *value, const TValue *slot) {
  if (slot == &absentkey && ttisshrstring(key) && !ttisnil(value)) {
    Table *table = hvalue(subject);
    Node *bucket = hashstr(table, tsvalue(key));
    if (table->metatable == NULL && isempty(gval(bucket)) && !isdummy(table) && !isblack(table)) {
      setnodekey(L, bucket, key);
      setobj2t(L, gval(bucket), value);
      invalidateTMcache(table);
      return;
    }
  }
  luaV_finishset(L, subject, key, value, slot);
}

/* A step of `for position, item in ipairs(list)` needs no call while the items are in the list's array. */
static void call_iterator(lua_State *L, StkId call, int results) {
  TValue *function = s2v(call), *list = s2v(call + 1), *done = s2v(call + 2);
  if (results == 2 && ttislcf(function) && fvalue(function) == ipairsaux && ttistable(list) && ttisinteger(done)) {
    Table *table = hvalue(list);
    lua_Unsigned at = l_castS2U(ivalue(done));
    if (at < table->alimit && !isempty(&table->array[at])) {
      setivalue(s2v(call), l_castU2S(at + 1));
      setobj2s(L, call + 1, &table->array[at]);
      L->top.p = call + 2;
      return;
    }
  }
  luaD_call(L, call, results);
}

/* How many names the code is sure to give a table before it branches, or uses it in another way. */
static int names_given(const Instruction *next, const Instruction *end, int table) {
  char is_given[MAXARG_B + 1] = {0};
  int count = 0;
  for (; next < end; next++) {
    OpCode code = GET_OPCODE(*next);
    int branches = code == OP_JMP || (code >= OP_TAILCALL && code <= OP_TFORLOOP);
    int is_about_it = code != OP_EXTRAARG && GETARG_A(*next) == table;
    if (branches || (is_about_it && code != OP_SETFIELD) || (code == OP_MOVE && GETARG_B(*next) == table)) {
      break;
    }
    if (is_about_it && !is_given[GETARG_B(*next)]) {
      is_given[GETARG_B(*next)] = 1;
      count++;
    }
  }
  return count;
}

/* A module's table starts as `{}`, and would be rebuilt each time that its functions double. */
static void finish_function(FuncState *function) {
  luaK_finish(function);
  Instruction *end = function->f->code + function->pc;
  for (Instruction *next = function->f->code; next < end; next++) {
    if (GET_OPCODE(*next) == OP_NEWTABLE && GETARG_B(*next) == 0 && GETARG_C(*next) == 0) {
      int names = names_given(next + 1, end, GETARG_A(*next));
      SETARG_B(*next, names == 0 ? 0 : luaO_ceillog2(names) + 1);
    }
  }
}
