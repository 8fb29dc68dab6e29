"""Programs that SPIR-V can't say directly. Each runs in two groups of 16, and leaves a `long` in `r`."""

PROGRAMS = {
    "barriers after jumps": """
        local int ring[16]; int turn = 0;
        again: if (i & 1) goto odd;
            ring[i] = r + i; goto wait;
            odd: for (int n = 0; n < i; n++) if (n == 3) goto late;
            r++; late: ring[i] = r - i;
            wait: BARRIER; r += ring[(i + 1) % 16]; BARRIER;
        if (++turn < 3) goto again;""",
    "loops that cross": """
        int n = i; if (i % 3 == 0) goto second;
        first: r = r * 3 + 1;
        second: r += n; if (--n > 10) goto first;
        r ^= 5; if (--n > 0) goto second;
        switch (i % 4) {
            case 0: do { r += 7; case 3: r *= 2; if (r & 4) continue; default: r--; } while (++n < 3); }""",
    "switches": """
        for (int n = 0; n < 5; n++) {
            switch ((long)(i + n) - 4 << 33) {
                case -(1L << 33): r += 1; default: r *= 3; case 2L << 33: r += 5; break;
                case 3L << 33: continue; case 4L << 33: case 5L << 33: if (n) break; r -= 2; }
            r++; }""",
    "local bytes beside atomics": """
        local uint words[6]; local uchar *bytes = (local uchar *)(words + 1);
        if (i < 6) words[i] = 0; BARRIER;
        bytes[i] = 200 + i; atomic_add(words, i); atomic_max((local int *)words + 5, i - 9); BARRIER;
        r = words[i % 6] + ((local short *)words)[i % 12];""",
    "local memory at every width": """
        local long4 own[8]; local char *p = i & 1 ? (local char *)own : (local char *)given;
        local char *q = i & 1 ? (local char *)given : (local char *)own;
        ((local uchar16 *)own)[i] = (uchar16)(i); given[i] = (float4)(i); BARRIER;
        p[16 * i + 3] = -i; vstore_half((float)i, 8 * i + 3, (local half *)p);
        vstore3((short3)(1, 2, i), 0, (local short *)q + 8 * i + 1); BARRIER;
        r = own[i / 2].y ^ ((local long *)given)[2 * (15 - i)] ^ vload2(i, (local int *)own + 1).y;""",
    "generic pointers": """
        local int shared[16]; int own[2] = {5, i}; shared[i] = 7; out[0] = 9;
        int *choices[] = {shared + i, own + 1, (global int *)out, (local int *)given + i, &counts[g]};
        *choices[3] = 11; counts[g] = 13; bump(choices[i % 5]); BARRIER;
        atomic_add(to_local(choices[0]), 100); BARRIER;
        for (int n = 0; n < 5; n++)
            r = r * 200 + *choices[n] + !to_private(choices[n]) + !to_global(choices[n]);""",
    "pointers to private memory": """
        int a = 1, b[3] = {2, 3, 4}, *p = &a, **pp = &p; node last = {0, 5}, first = {&last, 6};
        if (i & 1) *pp = b + i % 3; *either(i & 2, p, &first.next->value) += 10;
        union { int *pointer; ulong bits; } u = {b}; u.bits += 4;
        r = a + 10 * *u.pointer + 100 * last.value + 1000 * (p == &a) + 10000 * (p != &last.value);""",
    "records as values": """
        local big shared[16]; big mine = made(i), *p = &mine; shared[i] = *p; BARRIER;
        big other = shared[15 - i]; char zeros[300] = {[299] = 1}; bump((int *)zeros + i);
        r = other.row[i + 20] + made(i + 1).u.c[i % 5] + (i & 1 ? other : mine).v.z;
        r += other.u.s + zeros[4 * i] + zeros[i];""",
    "remainders and counts of bits": """
        long x = (i - 8) * 0x123456789ABCDEFL; char c = i * 19;
        r = x % -1000 + (i - 8) % 3 + c % (char)-5 + clz(x >> 4 * i) + popcount(c);
        r += mul_hi(x, -x) + mul_hi(c, c);""",
    "long quotients, small and large": """
        long x = (i - 8) * 1234567L << 2 * i, y = (g - 20 | 1) * 3L << g; ulong u = x;
        r = x / y ^ x % y ^ y / 7 ^ x / 8 ^ x % 16 ^ x / 1 ^ x % 1 ^ x / (1L << 40);
        r ^= u / y ^ u % 3 ^ u / 4 ^ u % (1UL << 63);""",
    "a local pointer that lies before its array": """
        given[i] = (float4)(i); BARRIER;
        local float4 *shifted = given - 20 - i;
        r = shifted[35].x + ((local float *)shifted)[4 * (20 + i) + 5];""",
    "loops that are to be unrolled": """
        #define UNROLL _Pragma("unroll")
        UNROLL for (int n = 0; n < (8 > 2 ? 12 : 1) / 4; n++) UNROLL for (uint m = 7; m >= 2; m -= 2) {
            int kept[2] = {n}; kept[i & 1] += m; r = r * 3 + kept[0]; }
        UNROLL for (int n = 0; n < 0; n++) r = 0;
        UNROLL for (uint n = -2; n != 1; n++) r += n;
        UNROLL for (int n = 0; n < 6; n++) { r += n; n += i & 1; }
        UNROLL for (int n = 0; n < 6; n++) { if (n == i) continue; if (n > i) break; r *= 2; }
        UNROLL for (int n = 0; n < i; n++) r++;
        UNROLL for (int n = 0; n < 3; n++) if (n == i) { *out = -r; return; }""",
    "loops that are to be unrolled in part": """
        #define BY_THREE _Pragma("unroll 3")
        int end = i, *alias = &end, last = 9;
        BY_THREE for (int n = -4; n < (int)i - 6; n += 2) r = r * 3 + n;
        BY_THREE for (uint n = UINT_MAX - i; n < UINT_MAX; n++) r = r * 3 + n % 7;
        BY_THREE for (int n = 0; n < 2; n++) r = r * 3 + n;
        BY_THREE for (int n = i; n > 0; n--) r += n;
        BY_THREE for (int n = 0; n < end; n++) r += --*alias;
        BY_THREE for (int n = 0; n < last; n++) r += last -= i & 3;
        BY_THREE for (int n = 0; n < 20 - n; n++) r += n;
        int row[5] = {1, 2, 3, 4, 5}, *stop = row + i % 6;
        BY_THREE for (int *p = row; p < stop; p++) r = r * 3 + *p;""",
    "bits counted after widening": """
        char2 bytes = as_char2((ushort)(i * 0x1234)); ushort part = i * 0x4321;
        r = popcount((ulong)(uchar)bytes.y) + 100 * popcount((uint)part) + 10000 * popcount(bytes.x);""",
    "a short that is both held above zero and compared": """
        short part = i * 0x4321; if (convert_uint_sat(part) == 0) r = 7;
        r += convert_uint_sat(part) + min((ushort)part, (ushort)0x9000) + max((char)part, (char)-3);""",
    "a float that goes through a half": """
        ushort bits; vstore_half(2049.0f + i, 0, (half *)&bits); r = vload_half(0, (half *)&bits);""",
}

TEXT = """#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
typedef struct node { struct node *next; int value; } node;
typedef struct { char c; int row[40]; union { short s; char c[5]; } u; float3 v; } big;
global int counts[32];
void bump(int *p) { ++*p; }
int *either(int first, int *a, int *b) { return first ? a : b; }
big made(int x) { big b = {1, {0}, {.c = {x, 2, 3, 4, 5}}, (float3)(x)}; b.row[35 - x] = 3 * x; return b; }
""" + "\n".join(
    f"""kernel void k{number}(global long *all, local float4 *given) {{
        const int i = get_local_id(0), g = get_global_id(0); global long *out = all + g; long r = 0;
        {body} *out = r; }}"""
    for number, body in enumerate(PROGRAMS.values())
)
