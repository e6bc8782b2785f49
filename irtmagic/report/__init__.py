"""Numbers in; text, HTML, figures or spreadsheets out. Nothing here fits or judges a model.

display, shown               what a notebook shows of a result
description, estimation      a fit's model and its convergence, in words
estimate_tables              its tables, on the scale of the scores
figures                      the look shared by plots, item_curves, measurement_plots,
                             group_plots, bank_plots and diagnostic_figures
along_trait                  the curves and locations that measurement_plots draws
page, export                 the HTML report, and tables of scores
progress                     the bar while a fit runs
"""
