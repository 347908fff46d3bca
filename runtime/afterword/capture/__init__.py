"""The capture turn: the prompt that the model gets, and the plan that it sends back."""
