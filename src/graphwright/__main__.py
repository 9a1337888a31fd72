from graphwright.cli.start import graphwright

graphwright()
