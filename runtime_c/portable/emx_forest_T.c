#include "emx_forest_T.h"

EMX_INLINE int32_t leaf_of(const emx_forest_params_T *p, int32_t link, const float *in)
{
    while (link >= 0) {
        const emx_T *const node = p->nodes + 3 * link;
        const float x = in[node[0]], threshold = p->thresholds[link];
        const uint8_t flags = p->flags ? p->flags[link] : 0;
        link = node[1 + ((flags & 1 ? x == threshold : x <= threshold) || ((flags & 2) && x != x))];
    }
    return -1 - link;
}

EMX_KERNEL void emx_forest_T(const emx_forest_params_T *p, const float *in, float *out)
{
    const float no_vote = p->combine == 0 ? 0.0f : p->combine > 0 ? -INFINITY : INFINITY;
    for (int32_t sample = 0; sample < p->samples; sample++, in += p->inputs, out += p->targets) {
        for (int32_t k = 0; k < p->targets; k++)
            out[k] = no_vote;
        for (int32_t tree = 0; tree < p->trees; tree++) {
            const int32_t leaf = leaf_of(p, p->roots[tree], in);
            for (int32_t vote = p->first_votes[leaf]; vote < p->first_votes[leaf + 1]; vote++) {
                float *const total = out + p->vote_targets[vote];
                const float weight = p->vote_weights[vote];
                *total = p->combine == 0 ? *total + weight : (weight > *total) == (p->combine > 0) ? weight : *total;
            }
        }
        for (int32_t k = 0; k < p->targets; k++)
            out[k] = out[k] == no_vote ? 0.0f : out[k];
    }
}
