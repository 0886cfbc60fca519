/* For libFuzzer. An input is 32 bytes that choose the operations and the layout, and then a file.
 * The vector code and the portable code must agree on it. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../src/hfbridge.h"

enum { OPS = 4, CHOICES = 8 * OPS, MOST_PIXELS = 1 << 16, RESIZE = 1 };

static hfb_shape choose_ops(const uint8_t *choices, hfb_shape shape,
                            int32_t ops[OPS][HFB_OP_LENGTH]) {
    for (int i = 0; i < OPS; i++, choices += 8) {
        int32_t *op = ops[i];
        int32_t height = choices[3] % 80 + 1, width = choices[4] % 80 + 1;
        op[0] = choices[0] == 255 ? choices[1] - 128 : choices[0] % 3; /* perhaps an unknown one */
        if (op[0] == RESIZE) {
            op[1] = height, op[2] = width, op[3] = choices[5] % 6;
        } else {
            op[1] = choices[1] % 24 - 4, op[2] = choices[2] % 24 - 4, op[3] = height, op[4] = width;
            op[5] = choices[5] % 4, op[6] = choices[6] * 0x10101;
        }
        if (op[0] <= RESIZE) shape.height = height, shape.width = width;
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
    int32_t ops[OPS][HFB_OP_LENGTH] = {0};
    hfb_shape shape = choose_ops(data, base, ops);
    shape.channels = flags & 8 ? 3 : base.channels;
    size_t bytes = (size_t)(shape.height * shape.width * shape.channels) * (flags & 2 ? 4 : 1);
    void *outs[2];
    for (int portable = 0; portable < 2; portable++) {
        hfb_job job = {HFB_TO_DO,         file,  length, is_file, base, shape,
                       flags & 4 ? 8 : 0, &slot, {0}};
        hfb_batch batch = {&job,         *ops,      OPS,
                           data[31] % 5, flags & 1, flags & 2 ? scales : NULL,
                           store,        portable,  (int64_t)(job.size & 1)};
        outs[portable] = calloc(1, bytes);
        hfb_run(&batch, &outs[portable], 0, 1);
    }
    if (memcmp(outs[0], outs[1], bytes) != 0) abort();
    free(outs[0]), free(outs[1]);
    return 0;
}
