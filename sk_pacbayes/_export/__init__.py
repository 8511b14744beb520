"""Export to ONNX.

Start at ``exporting.py``, which builds the graph and then runs it beside the fitted model.

- ``graph.py`` collects the nodes, and ``column_blocks.py`` turns the user's columns into inputs.
- ``transformers.py`` adds a step and ``predictors.py`` a model. Both choose by its type among
  ``encoders.py``, ``tree_models.py`` and ``tabular_voters.py``, and leave any other type to
  ``via_skl2onnx.py``.
- ``first_difference.py`` finds the step to blame when the graph and the model disagree.
"""
