"""The tables and figures of Cummins et al. (2014) and Grósz et al. (2015), on a study's data."""
