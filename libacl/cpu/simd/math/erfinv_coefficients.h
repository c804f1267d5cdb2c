/* Polynomials fitted by derive.py, lowest power first. */
#pragma once

/* On [0, 6], within 3.9e-08. */
static const float ERFINV_NEAR_TERMS[] = {1.6235421F,      0.24163042F,    -0.0057384744F,
                                          -0.0008362333F,  0.00019535546F, -1.2685182e-05F,
                                          -1.8405113e-06F, 4.4398743e-07F, -1.0830113e-08F,
                                          -5.2154556e-09F, 3.199654e-10F};

/* On [6, 16], within 1.4e-08. */
static const float ERFINV_FAR_TERMS[] = {2.8329768F,    1.0016755F,      0.009443346F,
                                         -0.007648913F, 0.00571557F,     -0.0035395331F,
                                         0.0013416002F, -0.00010389754F, -7.673195e-05F};
