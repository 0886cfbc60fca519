/* For libFuzzer. An input is 32 bytes that choose the operations and the layout, and then a file,
 * which also serves as the tables. The vector code and the portable code must agree on it. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../src/hfbridge.h"

enum { OPS = 4, CHOICES = 8 * OPS, MOST_PIXELS = 1 << 16 };
enum { CROP, RESIZE, FLIP, WARP, LOOK_UP, CONTRAST, SATURATE, SHARPEN, BLUR = 11, KINDS };

static int64_t bits_of(float value) {
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static hfb_shape choose_ops(const uint8_t *choices, hfb_shape shape,
                            int64_t ops[OPS][HFB_OP_LENGTH]) {
    for (int i = 0; i < OPS; i++, choices += 8) {
        int64_t *op = ops[i], height = choices[3] % 80 + 1, width = choices[4] % 80 + 1;
        op[0] = choices[0] == 255 ? choices[1] - 128 : choices[0] % KINDS; /* perhaps unknown */
        if (op[0] == RESIZE || op[0] == WARP) {
            op[1] = height, op[2] = width, op[3] = choices[5] % 6;
            for (int k = 0; op[0] == WARP && k < 6; k++) /* a start, and two steps, for x and y */
                op[3 + k] = (int8_t)choices[1 + k] * (k % 3 ? 0x4123457LL : 0x71234567LL);
            op[9] = choices[6] % 4, op[10] = choices[6] * 0x10101LL;
        } else if (op[0] >= CONTRAST && op[0] <= SHARPEN) {
            op[1] = choices[2] == 255 ? (int64_t)choices[1] << 23 : bits_of((float)choices[1] / 50);
        } else if (op[0] == BLUR) {
            op[1] = choices[1], op[2] = choices[2] % 32, op[3] = choices[3],
            op[4] = choices[4] % 32;
        } else {
            op[1] = choices[1] % 24 - 4, op[2] = choices[2] % 24 - 4, op[3] = height, op[4] = width;
            op[5] = choices[5] % 4, op[6] = choices[6] * 0x10101LL;
        }
        if (op[0] == CROP || op[0] == RESIZE || op[0] == WARP)
            shape.height = height, shape.width = width;
    }
    return shape;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const hfb_scale scales[] = {{0, 255}, {1, 2}, {3, 4}, {5, 6}};
    static int store = -1;
    if (store < 0) store = fileno(tmpfile());
    if (size <= CHOICES) return 0;
    const uint8_t *file = data + CHOICES, flags = data[7];
    int64_t length = (int64_t)size - CHOICES, slot = 0;
    hfb_shape base;
    hfb_shapes(&file, &length, 1, &base);
    bool is_file = base.channels != 0;
    if (!is_file) base = (hfb_shape){length / (data[15] * 3 + 3), data[15] + 1, 3}; /* as pixels */
    if (!base.height || base.height * base.width > MOST_PIXELS) return 0;
    if (is_file && flags & 16) base = (hfb_shape){data[23] + 1, data[31] + 1, flags & 32 ? 1 : 3};
    int64_t ops[OPS][HFB_OP_LENGTH] = {0};
    hfb_shape shape = choose_ops(data, base, ops);
    shape.channels = flags & 8 ? 3 : flags & 128 ? 1 : base.channels;
    size_t bytes = (size_t)(shape.height * shape.width * shape.channels) * (flags & 2 ? 4 : 1);
    void *outs[2];
    for (int portable = 0; portable < 2; portable++) {
        hfb_job job = {HFB_TO_DO,         file,  length, is_file, base, shape,
                       flags & 4 ? 8 : 0, &slot, {0}};
        hfb_batch batch = {
            .jobs = &job,
            .ops = *ops,
            .op_count = OPS,
            .data = file,
            .data_size = length,
            .channels = flags & 64 ? 3 : 0,
            .base_filter = data[31] % 5,
            .planar = flags & 1,
            .scales = flags & 2 ? scales : NULL,
            .store = store,
            .portable = portable,
            .down_first = job.size & 1,
            .draft = job.size & 2,
        };
        outs[portable] = calloc(1, bytes);
        hfb_run(&batch, &outs[portable], 0, 1);
    }
    if (memcmp(outs[0], outs[1], bytes) != 0) abort();
    free(outs[0]), free(outs[1]);
    return 0;
}
