T = dict(alike=0.4, grams=(1,2,3), pw=0.5, split=0.5, b0=3.0, b1=1.0, bp=1.0, noise=0.03, nsp=1.2, ln=0.35, lc=1.5, lsp=1.2, csp=0.7, add=1.0, floor=-9., tail=0., hopeful=0.)
