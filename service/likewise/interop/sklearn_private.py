"""The private attributes of scikit-learn that reading a pipeline needs: it offers no public way to them."""

from operator import attrgetter

fitted_points = attrgetter("_fit_X")  # of a KNN step, like the next
fitted_targets = attrgetter("_y")
inner_scaler = attrgetter("_scaler")  # of a PowerTransformer
input_positions = attrgetter("_transformer_to_input_indices")  # of a ColumnTransformer, by its parts' names
output_widths = attrgetter("_n_features_outs")  # of a OneHotEncoder
